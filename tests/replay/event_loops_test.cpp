// Loops whose handlers the search runs in other orders.
#include <fmt/format.h>

#include "replay/tasks/check.hpp"
#include "tests/support/checking.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

testing::AssertionResult passes_completely(const Report& report) {
  if (!report.search->complete) return testing::AssertionFailure() << report.search->coverage;
  return passes(report);
}

// Each worker gets `tasks` and is then told to stop.
std::string task_farm(int workers, int tasks) {
  return fmt::format(R"(
    repeat {1} {{
      0: repeat {0} as w {{ Recv from=any @m.c:1 -> from=w+1; Send to=w+1 tag=1 @m.c:2 }}
      1-{0}: Send to=0 @w.c:1; Recv from=0 tag=any @w.c:2 -> tag=1
    }}
    0: repeat {0} as w {{ Recv from=any @m.c:1 -> from=w+1; Send to=w+1 tag=2 @m.c:3 }}
    1-{0}: Send to=0 @w.c:1; Recv from=0 tag=any @w.c:2 -> tag=2
  )",
                     workers, tasks);
}

// Each rank sends one message to the next.
std::string exchange_round(const std::string& send, int tag) {
  return fmt::format(R"(
    0-2: {0} to=next tag={1} @x.c:1 -> s
    0-2: Iprobe from=any tag={1} @x.c:2 -> empty repeats=3; Test s @x.c:4 -> empty repeats=3
    0-2: Iprobe from=any tag={1} @x.c:2 -> from=prev; Recv from=prev tag={1} @x.c:3
    0-2: Test s @x.c:4; Ibarrier @x.c:5 -> b
    0-2: Iprobe from=any tag={1} @x.c:2 -> empty repeats=3; Test b @x.c:6 -> empty repeats=3; Test b @x.c:6
  )",
                     send, tag);
}

TEST(EventLoops, InterchangeableWorkersCountOnce) {
  const Report report = check_text(task_farm(12, 20));
  EXPECT_TRUE(passes_completely(report));
  EXPECT_LT(report.search->steps, 100'000U);
}

TEST(EventLoops, SoDoThoseWhoseTagsNumberTheTasks) {
  const auto steps_for = [](int rounds) {
    const Report report = check_text(fmt::format(R"(
      0: repeat 3 as w {{ Send to=w+1 tag=w+1 @m.c:1 }}
      0: repeat {0} as r {{ repeat 3 as w {{
        Recv from=any tag=any @m.c:2 -> from=w+1 tag=3*r+w+1; Send to=w+1 tag=3*r+w+4 @m.c:3 }} }}
      0: repeat 3 as w {{ Recv from=any tag=any @m.c:2 -> from=w+1 tag=3*{0}+w+1; Send to=w+1 tag=0 @m.c:4 }}
      1-3: repeat {1} as r {{ Recv from=0 tag=any @w.c:1 -> tag=3*r+rank; Send to=0 tag=3*r+rank @w.c:2 }}
      1-3: Recv from=0 tag=any @w.c:1 -> tag=0)",
                                                 rounds, rounds + 1));
    EXPECT_TRUE(passes_completely(report));
    return report.search->steps;
  };
  EXPECT_LT(steps_for(1000), 14 * steps_for(100));
}

TEST(EventLoops, SoDoThoseOfAMasterThatTakesTheLastResultsApart) {
  EXPECT_TRUE(passes_completely(check_text(R"(
    0: repeat 3 as w { Send to=w+1 tag=1 @m.c:1 }
    0: repeat 2 { repeat 3 as w { Recv from=any @m.c:2 -> from=w+1; Send to=w+1 tag=1 @m.c:3 } }
    0: repeat 3 as w { Recv from=any @m.c:4 -> from=w+1 }; repeat 3 as w { Send to=w+1 tag=2 @m.c:5 }
    1-3: repeat 3 { Recv from=0 tag=any @w.c:1 -> tag=1; Send to=0 @w.c:2 }; Recv from=0 tag=any @w.c:1 -> tag=2)")));
}

TEST(EventLoops, AnotherMessageOfTheRecordedSenderEndsTheRouteOfItsLead) {
  const Trace trace = parse_text_trace(R"(
    0: repeat 2 { repeat 2 as w { Irecv from=any tag=any @m.c:1 -> r; Wait r @m.c:2 -> index=0 from=w+1 tag=1 } }
    0: Irecv from=any tag=any @m.c:1 -> r; Wait r @m.c:2 -> index=0 from=2 tag=0
    1-2: repeat 2 { Ssend to=0 tag=1 @w.c:1 }
    2: Ssend to=0 tag=0 @w.c:2)");
  std::vector<Lead> leads;
  check(Program(trace), {}, &leads);
  const auto ends_early = [](const Lead& lead) {
    return !lead.route.empty() && lead.route.back().event.position == 7 && lead.route.back().answer == 2;
  };
  EXPECT_TRUE(std::ranges::any_of(leads, ends_early));
}

TEST(EventLoops, AWorkerThatCanReachTheNextFarmEarlyIsALead) {
  const auto farms = [](const std::string& between) { return check_text(task_farm(2, 2) + between + task_farm(2, 2)); };
  EXPECT_TRUE(passes_completely(farms("0-2: Barrier")));
  EXPECT_THAT(farms("0-2: Reduce root=0").search->untried, ElementsAre("MPI_Recv at m.c:1"));
}

TEST(EventLoops, AReplyThatBlocksOnAThirdRankIsFoundInAnotherOrder) {
  const Report report = check_text(R"(
    0: repeat 2 { repeat 2 as w { Recv from=any @m.c:1 -> from=w+1; Ssend to=w+1 @m.c:2 } }
    1: repeat 2 { Send to=0 @a.c:1; Recv from=0 @a.c:2; Send to=2 tag=5 @a.c:3 }
    2: repeat 2 { Isend to=0 @b.c:1 -> r; Recv from=1 tag=5 @b.c:2; Recv from=0 @b.c:3; Wait r })");
  ASSERT_THAT(outline(report), Contains(StartsWith("deadlock possible")));
  EXPECT_THAT(report.findings[0].story, ElementsAre(HasSubstr("takes rank 2 before it takes rank 1")));
}

TEST(EventLoops, AnExchangeWithTwoTagsInTurnIsComplete) {
  EXPECT_TRUE(passes_completely(
      check_text(exchange_round("Issend", 0) + exchange_round("Issend", 1) + exchange_round("Issend", 0))));
}

TEST(EventLoops, WithOneTagAMessageCrossesIntoTheRoundBefore) {
  const Report report = check_text(exchange_round("Issend", 0) + exchange_round("Issend", 0));
  ASSERT_THAT(outline(report), ElementsAre(StartsWith("crossed-message possible")));
  EXPECT_THAT(report.findings[0].summary, HasSubstr("next round"));
  EXPECT_TRUE(
      passes_completely(check_text(exchange_round("Issend", 0) + "0-2: Allreduce" + exchange_round("Issend", 0))));
}

TEST(EventLoops, WithStandardSendsARoundCanEndWithoutItsMessage) {
  const Report report = check_text(exchange_round("Isend", 0));
  ASSERT_THAT(outline(report), ElementsAre(StartsWith("crossed-message possible")));
  EXPECT_THAT(report.findings[0].advice, Contains(HasSubstr("MPI_Issend")));
}

// The handlers reply to each other with blocking sends, and each rank took the other's request at another time.
TEST(EventLoops, TwoHandlersThatSendToEachOtherCanDeadlock) {
  const std::string polls =
      "Iprobe from=any tag=1 @s.c:2 -> empty repeats=3; Iprobe from=any tag=2 @s.c:5 -> empty repeats=3";
  const auto stealing = [&](const std::string& reply) {
    const std::string serve = "Iprobe from=any tag=1 @s.c:2 -> from=next; Recv from=next tag=1 @s.c:3; " + reply;
    const std::string take = "Iprobe from=any tag=2 @s.c:5 -> from=next; Recv from=next tag=2 @s.c:6";
    return check_text(
        fmt::format("0-1: Isend to=next tag=1 @s.c:1 -> r; {0}\n0: {1}; {2}\n1: {2}; {1}\n0-1: Barrier; Wait r", polls,
                    serve, take));
  };
  EXPECT_THAT(outline(stealing("Send to=next tag=2 @s.c:4")), ElementsAre("deadlock possible 0,1"));
  EXPECT_TRUE(passes(stealing("Isend to=next tag=2 @s.c:4 -> s; Request_free s @s.c:4")));
}

TEST(EventLoops, OneThatGoesByTagEntersItsBarrierOnlyAfterAllThatCameBefore) {
  EXPECT_TRUE(passes_completely(check_text(R"(
    0: repeat 2 as w { Send to=w+1 tag=3 @s.c:1 }; Ibarrier -> b; Wait b
    1-2: Isend to=3-rank tag=1 @s.c:7 -> s
    1-2: Iprobe from=any tag=any @s.c:2 -> from=0 tag=3; Recv from=0 tag=3 @s.c:3
    1-2: Iprobe from=any tag=any @s.c:2 -> from=3-rank tag=1; Recv from=3-rank tag=1 @s.c:3; Ibarrier @s.c:4 -> b
    1-2: Iprobe from=any tag=any @s.c:2 -> empty repeats=3; Test b @s.c:5 -> empty repeats=3; Test b @s.c:5; Wait s)")));
}

TEST(EventLoops, TestsThatTidyUpOnTheWayAreNone) {
  const Trace trace = parse_text_trace(R"(
    0: Isend to=1 -> a; Isend to=1 -> b; Test a @t.c:1 -> empty; Test b @t.c:1 -> empty; Send to=1 tag=1 @t.c:2
    0: Test a @t.c:1; Send to=1 tag=2 @t.c:2; Test b @t.c:1; Send to=1 tag=3 @t.c:2
    1: Recv from=0 tag=1; Recv from=0; Recv from=0; Recv from=0 tag=2; Recv from=0 tag=3)");
  EXPECT_TRUE(Program(trace).event_loops().threads.empty());
}

TEST(EventLoops, AProbeThatIsGivenUpOnIsALead) {
  const Report report = check_text(R"(
    0: Iprobe from=1 @p.c:1 -> empty; Iprobe from=1 @p.c:1; Recv from=1; Iprobe from=1 @p.c:1 -> empty; Barrier
    1: Send to=0; Barrier)");
  EXPECT_THAT(report.search->untried, ElementsAre("MPI_Iprobe at p.c:1"));
}

TEST(EventLoops, RequestsKeepTheirIdentityWhereHandlesAreUsedAgain) {
  EXPECT_TRUE(passes_completely(check_text(R"(
    0: Irecv from=1 @m.c:1 -> a; Irecv from=2 @m.c:1 -> b
    0: Waitany a,b @m.c:2 -> a; Isend to=1 @m.c:3 -> s; Wait s @m.c:4; Irecv from=1 @m.c:5 -> a
    0: Waitany a,b @m.c:2 -> a; Isend to=1 @m.c:3 -> s; Wait s @m.c:4
    0: Waitany a,b @m.c:2 -> b; Isend to=2 @m.c:3 -> s; Wait s @m.c:4; Irecv from=2 @m.c:5 -> b
    0: Waitany a,b @m.c:2 -> b; Isend to=2 @m.c:3 -> s; Wait s @m.c:4
    1-2: repeat 2 { Send to=0 @w.c:1; Recv from=0 @w.c:2 })")));
}

}  // namespace
}  // namespace mpirewind
