
#include <gmock/gmock.h>

#include <set>

#include "replay/witnesses/witness.hpp"
#include "tests/support/reports.hpp"
#include "tests/support/round_models.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Replay : public RoundModels {};

constexpr std::string_view head_to_head = "0-1: Send to=next bytes=6000; Recv from=prev bytes=6000";
constexpr std::string_view stolen_by_a_wildcard =
    "0: Recv from=any -> from=1\n0: Recv from=2\n1: Send to=0\n2: compute 1ms; Send to=0";

TEST_F(Replay, MovesAnEagerMessageAtOnceAndALargeOneAtItsMatch) {
  EXPECT_EQ(nanoseconds_of(run("0: Send to=1 bytes=984\n1: compute 1ms; Recv from=0")), 1'000'000);
  EXPECT_EQ(nanoseconds_of(run("0: Send to=1 bytes=9984\n1: compute 1ms; Recv from=0")), 1'012'000);
}

TEST_F(Replay, MovesADetachedMessageAtItsMatchWithoutHoldingItsSender) {
  what_if.library = "smpi";
  EXPECT_EQ(nanoseconds_of(run("0: Send to=1 bytes=984; compute 1ms\n1: compute 1ms; Recv from=0")), 1'003'000);
}

TEST_F(Replay, HoldsASendThatNeedsItsReceiversProgress) {
  what_if.library = "openmpi-4.1";
  what_if.ranks_per_node = 2;
  EXPECT_EQ(nanoseconds_of(run("0: Send to=1 bytes=256; compute 5ms\n1: compute 1ms; Recv from=0")), 5'000'000);
  EXPECT_EQ(nanoseconds_of(run("0: compute 1us; Send to=1 bytes=257; compute 5ms\n1: compute 1ms; Recv from=0")),
            6'000'000);
}

TEST_F(Replay, RunsACollectiveAsItsMessages) {
  // Two rounds of recursive doubling, and a binomial tree of depth two whose root sends both blocks down one cable.
  EXPECT_EQ(nanoseconds_of(run("0-3: Allreduce count=1 type=double")), 2 * 2024);
  EXPECT_EQ(nanoseconds_of(run("0-3: Bcast root=0 bytes=984")), 4000 + 3000);
}

TEST_F(Replay, CarriesAMessageAbove4GiB) {
  EXPECT_NEAR(nanoseconds_of(run("0: Send to=1 count=1e9 type=double\n1: Recv from=0 count=1e9 type=double")),
              8'000'002'016, 1);
}

TEST_F(Replay, HasAnEagerLimitForEachTransport) {
  EXPECT_EQ(verdict_of(run(head_to_head)), Verdict::pass);
  what_if.ranks_per_node = 2;
  const Report report = run(head_to_head);
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].kind, Kind::deadlock);
  EXPECT_EQ(report.findings[0].evidence, Evidence::predicted);
  what_if.eager_limit = Bytes{6000};
  EXPECT_EQ(verdict_of(run(head_to_head)), Verdict::pass);
  what_if.scale_messages = 6001 / 6000.0;
  EXPECT_EQ(verdict_of(run(head_to_head)), Verdict::fail);
}

TEST_F(Replay, FinishesWhatFinishedWhenRecordedUnlessAskedWhatIf) {
  what_if = {};
  const std::string trace = "library \"Open MPI v4.1.4\"\n" + std::string(head_to_head);
  const Report report = run(trace);
  EXPECT_EQ(verdict_of(report), Verdict::pass);
  EXPECT_THAT(report.notes, Contains(HasSubstr("would not return; it did when recorded")));
  what_if.library = "recorded";
  EXPECT_EQ(verdict_of(run(trace)), Verdict::fail);
}

TEST_F(Replay, CallsSendsThatNeverReturnedADeadlockAlthoughTheModelBuffersThem) {
  what_if = {};
  const Report report = run("library \"Open MPI v4.1.4\"\n0-1: Send to=next bytes=8 -> unfinished");
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].kind, Kind::deadlock);
  EXPECT_EQ(report.findings[0].evidence, Evidence::observed);
}

TEST_F(Replay, LetsArrivalDecideAWildcardOnlyInAWhatIf) {
  constexpr std::string_view trace =
      "0: Recv from=any ignore-status -> from=1\n0: Recv from=2\n1: compute 1ms; Send to=0\n2: Send to=0";
  const Report report = run(trace);
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].evidence, Evidence::possible);
  what_if = {};
  EXPECT_THAT(run(trace).findings, IsEmpty());
}

TEST_F(Replay, PicksAnOrderingByItsSeed) {
  std::set<Verdict> verdicts;
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    what_if.seed = seed;
    const Report report = run(stolen_by_a_wildcard);
    verdicts.insert(verdict_of(report));
    EXPECT_EQ(run(stolen_by_a_wildcard).replay->digest, report.replay->digest);
  }
  EXPECT_THAT(verdicts, ElementsAre(Verdict::pass, Verdict::inconclusive));
}

TEST_F(Replay, HasADigestThatFollowsEveryTime) {
  const auto digest = [&](std::string_view first_pause) {
    return run("0: compute " + std::string(first_pause) + "; Send to=1\n1: compute 1ms; Recv from=0").replay->digest;
  };
  EXPECT_EQ(digest("5ns"), digest("5ns"));
  EXPECT_NE(digest("5ns"), digest("6ns"));
  EXPECT_NE(run("0-1: Send to=next bytes=1MB; Recv from=prev").replay->digest,
            run("0-1: compute 1ns; Send to=next bytes=1MB; Recv from=prev").replay->digest);
}

TEST_F(Replay, RepeatsAWitnessUnderItsOwnModelOrTheGivenOne) {
  const Trace race = parse_text_trace(stolen_by_a_wildcard);
  const Witness steal{{}, {{Freedom::sender, {ThreadId{}, 1}, 0, 2}}};
  const Report report = replay_report(race, {.witness = write("race.witness", write_witness(race, steal))});
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(report.findings[0].kind, Kind::deadlock);

  const Trace exchange = parse_text_trace(head_to_head);
  Request request{.witness = write("exchange.witness", write_witness(exchange, {}))};
  EXPECT_EQ(verdict_of(replay_report(exchange, request)), Verdict::fail);
  request.what_if.library = "mpich-4.0";
  EXPECT_EQ(verdict_of(replay_report(exchange, request)), Verdict::pass);
}

TEST_F(Replay, CarriesTrafficBetweenSpawnedJobs) {
  const Report report =
      run("0: repeat 3 { Comm_spawn -> child; Recv from=0 child; Comm_disconnect child }\n"
          "1-3:0: Comm_get_parent -> parent; Send to=0 bytes=984 parent; Comm_disconnect parent");
  EXPECT_EQ(verdict_of(report), Verdict::pass);
  // Each spawn takes a millisecond at least, and a message to the child. The child's data shares a cable with its two
  // messages of 17 B, from MPI_Init and the disconnect. The last child then hears from its parent's disconnect.
  EXPECT_EQ(nanoseconds_of(report), 3 * (1'000'000 + 2017 + 3034) + 2017);
}

TEST_F(Replay, NamesAPlatformThatSimGridGivesUpOn) {
  what_if.fabric = write("apart.xml",
                         "<?xml version='1.0'?><!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n"
                         "<platform version='4.1'><zone id='z' routing='Full'><host id='a' speed='1Gf'/>"
                         "<host id='b' speed='1Gf'/></zone></platform>");
  EXPECT_THAT([&] { run(head_to_head); }, testing::ThrowsMessage<InputError>(HasSubstr("apart.xml: SimGrid gave up")));
}

}  // namespace
}  // namespace mpirewind
