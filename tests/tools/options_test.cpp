#include <gmock/gmock.h>

#include <map>

#include "tools/cli/parser.hpp"
#include "tools/cli/request_options.hpp"
#include "tools/cli/sharding.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;

struct ParsedLine {
  std::optional<std::string> trace;
  std::vector<std::string> launcher;
  Request request;
  Shard shard;
  std::string complaint;

  explicit ParsedLine(const std::vector<std::string>& words) {
    Options options;
    options.argument("TRACE", "", trace);
    options.optional_launcher(launcher);
    options.option("--shard", "I/N", "", shard);
    declare_what_if(options, request.what_if);
    declare_search(options, request.search);
    try {
      parse_options(options, words);
    } catch (const InputError& error) {
      complaint = error.what();
    }
  }
};

Shard shard_under(const std::map<std::string, const char*>& environment) {
  return shard_from_launcher(
      [&](const char* name) { return environment.contains(name) ? environment.at(name) : nullptr; });
}

TEST(Options, StoreTypedValuesOnEitherSideOfTheTrace) {
  const ParsedLine line(
      {"--limit", "a=1", "run", "--limit=b=2", "--fault", "crash:rank=1,nth=3", "--time-limit", "1.5", "-j2"});
  EXPECT_EQ(line.complaint, "");
  EXPECT_EQ(line.trace, "run");
  EXPECT_THAT(line.request.what_if.limits, ElementsAre("a=1", "b=2"));
  EXPECT_THAT(line.request.what_if.faults, ElementsAre("crash:rank=1,nth=3"));
  EXPECT_EQ(line.request.search.time_limit, std::chrono::milliseconds(1500));
  EXPECT_EQ(line.request.search.jobs, 2U);
}

TEST(Options, LeaveTheLaunchersWordsAlone) {
  const ParsedLine line({"--seed", "1", "--", "mpirun", "--seed", "", "--", "[a,b]"});
  EXPECT_THAT(line.launcher, ElementsAre("mpirun", "--seed", "", "--", "[a,b]"));
  EXPECT_EQ(line.request.what_if.seed, 1U);
}

TEST(Options, NameTheOptionAndTheCause) {
  EXPECT_EQ(ParsedLine({"--libary", "x", "run"}).complaint, "unknown option '--libary'; did you mean '--library'?");
  EXPECT_EQ(ParsedLine({"--cycles", "0"}).complaint, "--cycles: it must be at least 1");
  EXPECT_EQ(ParsedLine({"--seed", "-1"}).complaint, "--seed: '-1' is not a whole number of 0 or more");
  EXPECT_EQ(ParsedLine({"--jobs", "5000000000"}).complaint, "--jobs: '5000000000' is too large");
  EXPECT_EQ(ParsedLine({"--scale-messages", "nan"}).complaint, "--scale-messages: 'nan' is not a number above zero");
  EXPECT_EQ(ParsedLine({"--seed", "1", "--seed", "2"}).complaint, "--seed is given more than once");
  EXPECT_EQ(ParsedLine({"--fabric", "--seed"}).complaint, "--fabric needs its NAME|FILE before --seed");
  EXPECT_EQ(ParsedLine({"mpirun", "app"}).complaint, "unexpected argument 'app'; a command to run must follow '--'");
  EXPECT_EQ(ParsedLine({"--shard", "5/4"}).complaint, "--shard: there is no shard 5/4");
}

TEST(Sharding, CountsFromZeroOrOne) {
  EXPECT_EQ(ParsedLine({"--shard", "3/4"}).shard.number, 3U);
  EXPECT_EQ(ParsedLine({"--shard", "4/4"}).shard.number, 0U);
}

TEST(Sharding, FollowsTheLauncherButNotABatchScript) {
  EXPECT_EQ(shard_under({{"PMI_RANK", "2"}, {"PMI_SIZE", "3"}}).number, 2U);
  EXPECT_EQ(shard_under({{"SLURM_PROCID", "5"}, {"SLURM_STEP_NUM_TASKS", "8"}}).count, 8U);
  EXPECT_EQ(shard_under({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "64"}}).count, 1U);
}

TEST(Sharding, TakesNoRankFromTheShellOfAnAllocation) {
  std::map<std::string, const char*> shell{
      {"SLURM_STEP_ID", "4294967290"}, {"SLURM_PTY_PORT", "4000"}, {"PMI_RANK", "0"}, {"PMI_SIZE", "4"}};
  EXPECT_EQ(shard_under(shell).count, 1U);
  auto under_hydra = shell;
  under_hydra["MPI_LOCALRANKID"] = "0";
  EXPECT_EQ(shard_under(under_hydra).count, 4U);
  shell["SLURM_STEP_ID"] = "1";
  EXPECT_EQ(shard_under(shell).count, 4U);
}

TEST(Sharding, GivesEachShardItsOwnFile) {
  EXPECT_EQ(file_of_shard("out/%s.json", {3, 4, true}), "out/3.json");
  EXPECT_EQ(file_of_shard("out.json", {3, 4, false}), "out.json");
  EXPECT_THROW(file_of_shard("out.json", {3, 4, true}), InputError);
}

}  // namespace
}  // namespace mpirewind
