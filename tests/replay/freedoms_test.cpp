// Polls, batches, lazy locks and the order of threads as choices of the search, and their witnesses.
#include <fmt/format.h>

#include "tests/support/checking.hpp"
#include "tests/traces/scratch_folder.hpp"
#include "tools/report/merge.hpp"
#include "tools/report/report_json.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// The story of its one finding, whose witness must fail in the same way inside SMPI.
std::vector<std::string> story_of_failure(const std::string& text, Kind kind) {
  const Report report = check_text(text);
  EXPECT_EQ(report.findings.size(), 1U) << testing::PrintToString(outline(report));
  if (report.findings.empty()) return {};
  EXPECT_EQ(report.findings[0].kind, kind);
  const ScratchFolder folder;
  const std::filesystem::path witness = folder.write("witness", report.findings[0].witness_text);
  EXPECT_EQ(outline(replay_report(parse_text_trace(text), {.witness = witness})), outline(report));
  return report.findings[0].story;
}

TEST(Freedoms, ATestThatFailsLetsAnotherSenderIn) {
  EXPECT_THAT(story_of_failure(R"(
    0: Recv from=any ignore-status -> from=1; Send to=2; Recv from=2
    1: Send to=0
    2: Irecv from=0 -> r; Test r @a.c:2; Send to=0; Wait r)",
                               Kind::deadlock),
              ElementsAre("rank 2's MPI_Test at a.c:2 finds nothing at first", HasSubstr("takes rank 2")));
}

TEST(Freedoms, SoDoesAWaitsomeThatReturnsFewer) {
  EXPECT_THAT(story_of_failure(R"(
    0: Recv from=any ignore-status -> from=1; Recv from=2 tag=7; Recv from=2
    1: Send to=2; Send to=0
    2: Issend to=0 tag=7 -> a; Irecv from=1 -> b; Waitsome a,b @a.c:2 -> a b; Send to=0; Waitall a,b)",
                               Kind::deadlock),
              ElementsAre("rank 2's MPI_Waitsome at a.c:2 returns index 1 alone", HasSubstr("takes rank 2")));
  const Report report = check_text(
      "0: Irecv from=1 -> a; Irecv from=2 -> b; Waitsome a,b @a.c:2 -> a b; Send to=1; Send to=2\n"
      "1-2: Send to=0; Recv from=0");
  EXPECT_THAT(report.search->untried, ElementsAre("MPI_Waitsome at a.c:2"));
}

TEST(Freedoms, ACancelThatLosesIsAChoice) {
  EXPECT_THAT(story_of_failure("0: Irecv from=1 @a.c:1 -> r; Cancel r; Wait r ignore-status -> cancelled; Recv from=1\n"
                               "1: Send to=0",
                               Kind::deadlock),
              ElementsAre("rank 0's MPI_Irecv at a.c:1 takes the message of rank 1 before it is cancelled"));
}

TEST(Freedoms, LocksInOneOrderDeadlockIfTheyAreTakenAtFirstUse) {
  const auto locking = [](const std::string& between, const std::string& after) {
    return "0-1: Win_create; Win_lock to=0 exclusive;" + between + "Win_lock to=1 exclusive;" + after +
           "Put to=1; Win_unlock to=1; Win_unlock to=0; Win_free";
  };
  EXPECT_THAT(story_of_failure(locking("", "Put to=0;"), Kind::deadlock), Contains(HasSubstr("first needed")));
  EXPECT_TRUE(passes(check_text(locking("Put to=0;", ""))));
}

std::string two_threads(const std::string& level, const std::string& take) {
  return "0-1: Init_thread level=" + level + "\n0.1: " + fmt::format(fmt::runtime(take), 8, "1ms", "2ms") +
         "\n0.2: " + fmt::format(fmt::runtime(take), 64, "3ms", "4ms") +
         "\n1: Send to=0 bytes=8; Send to=0 bytes=64\n0-1: Finalize at=1s";
}

TEST(Freedoms, TwoThreadsCanProbeTheSameMessage) {
  const std::string probe = "Probe from=1 @t.c:1 at={1} -> bytes={0}; Recv from=1 bytes={0} @t.c:2 at={2}";
  EXPECT_THAT(story_of_failure(two_threads("multiple", probe), Kind::truncation),
              Contains(HasSubstr("another thread")));
  EXPECT_THAT(outline_of(two_threads("multiple", probe)), ElementsAre(StartsWith("truncation possible")));
  EXPECT_TRUE(passes(check_text(two_threads("serialized", probe))));
  const Report matched = check_text(
      two_threads("multiple", "Mprobe from=1 @t.c:1 at={1} -> m bytes={0}; Mrecv m bytes={0} @t.c:2 at={2}"));
  EXPECT_TRUE(passes(matched));
  EXPECT_TRUE(matched.search->complete);
}

// One stretch in which no two orders are alike, and the last sender's message must not be taken.
std::string hard_race(int senders, bool has_victim) {
  return fmt::format(
      "0: repeat {0} as i {{ Recv from=any ignore-status @h.c:1 -> from=i+1; Send to={1} tag=1 @h.c:2 }}\n"
      "1-{0}: Send to=0 @h.c:3\n{1}: repeat {0} {{ Recv from=0 tag=1 @h.c:4 }}\n{2}",
      senders, senders + 1, has_victim ? fmt::format("0: Recv from={0} @h.c:5\n{0}: Send to=0", 1) : "");
}

TEST(Freedoms, OneHardRaceGivesTheSameReportOnAnyNumberOfCores) {
  for (const std::uint64_t budget : {20'000, 2'000'000}) {
    const std::string alone = to_json(check_text(hard_race(9, true), {.search = {.budget = budget}}));
    for (const std::uint32_t jobs : {2, 7})
      EXPECT_EQ(to_json(check_text(hard_race(9, true), {.search = {.budget = budget, .jobs = jobs}})), alone);
  }
}

TEST(Freedoms, ASpaceThatIsTooLargeIsSampledWithinTheBudget) {
  const Report report = check_text(hard_race(24, false), {.search = {.budget = 400'000}});
  EXPECT_FALSE(report.search->complete);
  EXPECT_THAT(report.search->untried, ElementsAre("MPI_Recv at h.c:1"));
  EXPECT_THAT(report.search->coverage, HasSubstr("by PCT miss a failure of depth 1, 2, 3 with a chance of at most"));
  EXPECT_LT(report.search->steps, 400'000U);
}

TEST(Freedoms, MergedShardsTellWhatOneSearchDoes) {
  std::string text;
  for (int round = 0; round < 6; ++round) {
    text += fmt::format(
        "0: repeat 2 as i {{ Recv from=any ignore-status @r.c:{} -> from=i+1 }}; Recv from=3 @r.c:9\n"
        "1-3: Send to=0 @r.c:10\n0-3: Barrier @r.c:11\n",
        round % 2);
  }
  const Report whole = check_text(text);
  std::vector<ShardReport> shards;
  for (std::uint32_t shard = 0; shard < 4; ++shard) {
    Report& report =
        shards.emplace_back(ShardReport{"", check_text(text, {.search = {.shard = shard, .shards = 4}})}).report;
    report.search->shard = shard;
    report.search->shards = 4;
  }
  Report merged = merge(shards);
  EXPECT_EQ(merged.search->schedules, whole.search->schedules);
  merged.search = whole.search;
  ASSERT_FALSE(whole.findings.empty());
  EXPECT_EQ(to_json(merged), to_json(whole));
}

}  // namespace
}  // namespace mpirewind
