#include "tests/support/checking.hpp"
#include "tests/support/reports.hpp"
#include "tools/report/report_json.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string stolen_message = R"(
  0: Recv from=any ignore-status @race.c:18 -> from=1; Recv from=2 @race.c:19
  1,2: Send to=0 @race.c:22)";

std::string gather_rounds(int ranks, int rounds) {
  std::string round = "0:";
  for (int rank = 1; rank < ranks; ++rank)
    round += " Recv from=any ignore-status @g.c:1 -> from=" + std::to_string(rank) + ";";
  const std::string last = std::to_string(ranks - 1);
  return "repeat " + std::to_string(rounds) + " {\n" + round + "\n1-" + last + ": Send to=0 @g.c:2\n0-" + last +
         ": Barrier @g.c:3\n}\n";
}

TEST(Search, FindsTheWildcardThatStealsANamedMessage) {
  const Report report = check_text(stolen_message);
  ASSERT_THAT(outline(report), ElementsAre("deadlock possible 2"));
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
  EXPECT_THAT(report.findings[0].story, ElementsAre("rank 0's MPI_Recv at race.c:18 takes rank 2 instead of rank 1"));
}

TEST(Search, FindsTheHangThatNeedsBuffering) {
  const Report report = check_text(R"(
    0: Send to=1 @a.c:1; Send to=2 @a.c:2
    1: Send to=2 @a.c:3; Recv from=0
    2: Recv from=any -> from=1; Recv from=0)");
  ASSERT_THAT(outline(report), ElementsAre(StartsWith("deadlock possible")));
  EXPECT_THAT(report.findings[0].story, ElementsAre(HasSubstr("a.c:1 is buffered"), HasSubstr("takes rank 0")));
}

TEST(Search, FindsTheHangThatNeedsAMixtureOfBuffering) {
  EXPECT_THAT(outline_of(R"(
    0: Send to=1 @a.c:1; Send to=2 @a.c:2
    1: Send to=2 @a.c:3; Recv from=2; Recv from=any -> from=0
    2: Recv from=any -> from=1; Send to=1 @a.c:4; Recv from=any -> from=0)"),
              ElementsAre("deadlock possible 1,2"));
}

TEST(Search, AHangThatExistsOnlyUnderThePinnedMatchIsNoFinding) {
  const Report report = check_text(R"(
    0: Send to=1; Send to=2
    1: Send to=2; Recv from=0
    2: Recv from=any ignore-status -> from=0; Recv from=any ignore-status -> from=1)");
  EXPECT_TRUE(passes(report));
  EXPECT_TRUE(report.search->complete);
}

TEST(Search, NonblockingCallsMatchAcrossABarrier) {
  EXPECT_THAT(outline_of(R"(
    0: Irecv from=any -> r; Barrier; Wait r -> from=1; Recv from=2
    1: Isend to=0 -> r; Barrier; Wait r
    2: Barrier; Send to=0)"),
              ElementsAre(StartsWith("deadlock possible")));
}

TEST(Search, ACollectiveThatDoesNotSynchroniseLetsAnotherSenderIn) {
  const auto across = [](const std::string& collective) {
    return "0: Recv from=any -> from=1; " + collective + "; Recv from=2\n1: Send to=0; " + collective +
           "\n2: " + collective + "; Send to=0";
  };
  EXPECT_TRUE(passes(check_text(across("Barrier"))));
  EXPECT_THAT(outline_of(across("Reduce root=0")), testing::Each(StartsWith("deadlock possible")));
  EXPECT_FALSE(passes(check_text(across("Reduce root=0"))));
}

TEST(Search, ATruncationBeforeAnyOtherResultIsSeenIsPredicted) {
  EXPECT_THAT(outline_of(R"(
    0: Recv from=any bytes=8 @a.c:1 -> from=1; Recv from=any bytes=64 @a.c:2 -> from=2
    1: Send to=0 bytes=8
    2: Send to=0 bytes=64)"),
              ElementsAre("truncation predicted 0,2"));
}

TEST(Search, RepliesFollowTheStatus) {
  const Report report = check_text(R"(
    0: repeat 3 as i { Recv from=any @m.c:1 -> from=i+1; Send to=i+1 @m.c:2 }
    1-3: Send to=0; Recv from=0)");
  EXPECT_TRUE(passes(report));
  EXPECT_TRUE(report.search->complete);
}

TEST(Search, RepliesFollowThePayloadIfNoLoopCountsThatWay) {
  const auto served = [](std::initializer_list<int> order) {
    std::string text = "1-3: Send to=0 @w.c:1; Recv from=0 @w.c:2\n";
    for (const int rank : order) {
      text += "0: Recv from=any ignore-status @m.c:1 -> from=" + std::to_string(rank) +
              "; Send to=" + std::to_string(rank) + " @m.c:2\n";
    }
    return check_text(text);
  };
  EXPECT_TRUE(passes(served({2, 3, 1})));
  EXPECT_THAT(outline(served({1, 2, 3})), ElementsAre(StartsWith("deadlock possible")));
}

TEST(Search, AProbeThatSizesAReceiveFromAnyoneIsARace) {
  const auto taking = [](const std::string& source) {
    return "0: repeat 2 as i { Probe from=any @p.c:1 -> from=i+1 bytes=8*(i+1); Recv from=" + source +
           " bytes=8*(i+1) @p.c:2" + (source == "any" ? " -> from=i+1" : "") + " }\n1-2: Send to=0 bytes=8*rank";
  };
  EXPECT_TRUE(passes(check_text(taking("i+1"))));
  EXPECT_THAT(outline_of(taking("any")), ElementsAre("truncation predicted 0,2"));
}

TEST(Search, ABranchThatTheTraceDoesNotHoldIsALead) {
  const std::string text = R"(
    0: Recv from=any @m.c:1 -> from=1; Send to=3 @m.c:2; Recv from=any @m.c:1 -> from=2; Recv from=3 @m.c:3
    0: Recv from=any @m.c:1 -> from=4
    1,2,4: Send to=0
    3: Recv from=0; Send to=0 tag=0)";
  const Report report = check_text(text);
  EXPECT_GT(report.search->leads, 0U);
  EXPECT_FALSE(report.search->complete);
}

TEST(Search, AProbeWhoseSourcePicksTheReceiveIsNoRace) {
  const Report report = check_text(R"(
    2: Probe from=any @p.c:1 -> from=0; Recv from=0 type=int @p.c:2
    2: Probe from=any @p.c:1 -> from=1; Recv from=1 type=double @p.c:3
    0: Send to=2 type=int
    1: Send to=2 type=double)");
  EXPECT_TRUE(passes(report));
  EXPECT_GT(report.search->leads, 0U);
}

TEST(Search, OnlyAPollWhoseSuccessIsNewsMayBeForcedToFail) {
  const auto forces_failure = [](const std::string& calls) {
    std::vector<Lead> leads;
    const Trace trace = parse_text_trace("0: Send to=1\n1: " + calls);
    check(Program(trace), {}, &leads);
    return std::any_of(leads.begin(), leads.end(), [](const Lead& lead) {
      return !lead.steps.empty() && word(lead.story).at(0).find("a.c:9 finds nothing") != std::string::npos;
    });
  };
  EXPECT_TRUE(forces_failure("Irecv from=0 -> r; Test r @a.c:9"));
  EXPECT_TRUE(forces_failure("Iprobe from=0 @a.c:9; Recv from=0"));
  EXPECT_FALSE(forces_failure("Irecv from=0 -> r; Request_get_status r; Test r @a.c:9"));
  EXPECT_FALSE(forces_failure("Irecv from=0 -> r; Wait r; Test r @a.c:9"));
  EXPECT_FALSE(forces_failure("Probe from=0; Iprobe from=0 @a.c:9; Recv from=0"));
}

TEST(Search, WaitanyMayReturnAnotherRequest) {
  const Report report = check_text(R"(
    0: Irecv from=1 -> a; Irecv from=2 -> b; Waitany a,b -> a; Send to=2; Wait b
    1: Send to=0
    2: Recv from=0; Send to=0)");
  EXPECT_TRUE(passes(report));
  EXPECT_TRUE(report.search->complete);
}

TEST(Search, InterchangeableSendersAreSearchedCompletelyInFewSteps) {
  const Report report = check_text(gather_rounds(12, 50));
  EXPECT_TRUE(passes(report));
  EXPECT_TRUE(report.search->complete);
  EXPECT_LT(report.search->steps, 100'000U);
}

TEST(Search, ALateRaceIsFoundOnABudgetThatCoversLittleOfTheTrace) {
  const std::string odd_round = R"(
    0: Recv from=any ignore-status @g.c:1 -> from=1; Recv from=any ignore-status @g.c:1 -> from=2; Recv from=3 @g.c:1
    1-3: Send to=0 @g.c:2
    0-3: Barrier @g.c:3
  )";
  const Report report =
      check_text(gather_rounds(4, 2000) + odd_round + gather_rounds(4, 10), {.search = {.budget = 20'000}});
  ASSERT_THAT(outline(report), ElementsAre(StartsWith("deadlock possible")));
  EXPECT_FALSE(report.search->complete);
  EXPECT_THAT(report.findings[0].story, ElementsAre(HasSubstr("takes rank 3")));
}

TEST(Search, RequiringCompletenessMakesAPartialSearchInconclusive) {
  EXPECT_TRUE(passes(check_text(gather_rounds(4, 100), {.search = {.budget = 10}})));
  EXPECT_TRUE(is_inconclusive_without_findings(
      check_text(gather_rounds(4, 100), {.search = {.budget = 10, .require_complete = true}})));
}

TEST(Search, GivesTheSameReportAtAnyNumberOfJobs) {
  const std::string text = gather_rounds(3, 40) + stolen_message;
  const std::string alone = to_json(check_text(text));
  for (const std::uint32_t jobs : {2, 5}) EXPECT_EQ(to_json(check_text(text, {.search = {.jobs = jobs}})), alone);
}

TEST(Search, ShardsShareTheWorkAndOneOfThemFindsTheRace) {
  const std::string text = gather_rounds(3, 40) + stolen_message;
  std::uint64_t schedules = 0;
  std::size_t finders = 0;
  for (std::uint32_t shard = 0; shard < 3; ++shard) {
    const Report report = check_text(text, {.search = {.shard = shard, .shards = 3}});
    schedules += report.search->schedules;
    finders += report.findings.size();
  }
  EXPECT_EQ(schedules, check_text(text).search->schedules);
  EXPECT_EQ(finders, 1U);
}

TEST(Search, StopsWhenAskedAndSaysThatItIsNotComplete) {
  const Report report = check_text(gather_rounds(4, 100), {.search = {.progress = [](double) { return false; }}});
  EXPECT_FALSE(report.search->complete);
  EXPECT_THAT(report.search->coverage, HasSubstr("interruption"));
}

}  // namespace
}  // namespace mpirewind
