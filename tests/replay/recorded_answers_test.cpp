#include "replay/confirm/recorded_answers.hpp"

#include <fmt/core.h>

#include "replay/confirm/lock_order.hpp"
#include "tests/support/checking.hpp"
#include "tools/report/phrases.hpp"
#include "traces/call_number.hpp"
#include "traces/last_calls.hpp"
#include "traces/rerun_plan.hpp"

namespace mpirewind {
namespace {

using ::testing::ElementsAre;

// Such as "sender MPI_Recv 2", for each step but those that mark the threads' ends.
std::vector<std::string> forced_answers_in(std::string_view text) {
  const Trace trace = parse_text_trace(text);
  ForcePlan plan = plan_recorded_answers(Program(trace));
  plan.steps.erase(plan.steps.begin(), plan.steps.begin() + std::ssize(trace.threads));
  std::vector<std::string> lines;
  for (const ForceStep& step : plan.steps) {
    const std::string line = force_plan_text({.steps = {step}}, trace);
    const std::size_t name = line.find("force=") + std::string_view("force=").size();
    lines.push_back(fmt::format("{} {} {}", line.substr(name, line.find(' ', name) - name),
                                name_of(trace[step.event].call.function), step.answer));
  }
  return lines;
}

TEST(RecordedAnswers, CallsWithoutAFreedomNeedNoStep) {
  EXPECT_THAT(forced_answers_in("0: Send to=1\n1: Irecv from=0 -> r; Waitany r\n0-1: Barrier"), ElementsAre());
}

TEST(RecordedAnswers, AWildcardGetsItsSenderWhereverTheStatusCame) {
  EXPECT_THAT(forced_answers_in("0: Irecv from=any -> r; Recv from=any -> from=1; Wait r -> from=2\n1-2: Send to=0"),
              ElementsAre("sender MPI_Irecv 2", "sender MPI_Recv 1"));
}

TEST(RecordedAnswers, PollsAndBatchesGetWhatTheyReturned) {
  EXPECT_THAT(forced_answers_in("0: Irecv from=1 -> a; Irecv from=2 -> b; Irecv from=3 -> c; Waitsome a,b,c -> a c\n"
                                "0: Test b -> empty repeats=7; Test b\n1-3: Send to=0"),
              ElementsAre("request MPI_Waitsome 0", "request MPI_Waitsome 2", "succeed MPI_Test 0"));
}

TEST(RecordedAnswers, ACancelWinsOrLosesAgain) {
  EXPECT_THAT(
      forced_answers_in("0: Irecv from=1 -> r; Cancel r; Wait r -> cancelled; Irecv from=1 -> s; Cancel s; Wait s\n"
                        "1: Send to=0"),
      ElementsAre("withhold MPI_Irecv 0", "match-first MPI_Cancel 0"));
}

// Each rank makes one epoch, and holds its lock at the given second.
std::vector<std::string> lock_orders_of(const std::vector<std::pair<std::string, int>>& epochs) {
  std::string text = fmt::format("0-{}: Win_create\n", epochs.size() - 1);
  for (std::size_t rank = 0; rank < epochs.size(); ++rank)
    text += fmt::format("{}: compute {}s; {}\n", rank, epochs[rank].second, epochs[rank].first);
  const Trace trace = parse_text_trace(text);
  std::vector<std::string> orders;
  for (const LockOrder& order : recorded_lock_orders(Program(trace)))
    orders.push_back(fmt::format("{} before {}", raw(order.earlier.thread), raw(order.lock.thread)));
  return orders;
}

TEST(LockOrder, LocksThatExcludeEachOtherFollowTheClock) {
  const std::string exclusive = "Win_lock to=0 exclusive; Win_unlock to=0";
  const std::string shared = "Win_lock to=0; Win_unlock to=0";
  const std::string elsewhere = "Win_lock to=1 exclusive; Win_unlock to=1";
  const std::string all = "Win_lock_all; Win_unlock_all";
  EXPECT_THAT(lock_orders_of({{exclusive, 3}, {exclusive, 1}, {exclusive, 2}}),
              ElementsAre("1 before 2", "2 before 0"));
  EXPECT_THAT(lock_orders_of({{shared, 1}, {all, 2}, {exclusive, 3}}), ElementsAre("0 before 2", "1 before 2"));
  EXPECT_THAT(lock_orders_of({{exclusive, 1}, {elsewhere, 2}, {all, 3}}), ElementsAre("0 before 2", "1 before 2"));
  EXPECT_THAT(lock_orders_of({{shared, 1}, {shared, 2}, {elsewhere, 3}}), ElementsAre());
}

TEST(LockOrder, ALockThatHangsComesAfterItsHolder) {
  const std::string hangs = "Win_lock to=0 exclusive -> unfinished";
  EXPECT_THAT(lock_orders_of({{hangs, 1}, {"Win_lock to=0 exclusive; Barrier -> unfinished", 2}, {hangs, 3}}),
              testing::UnorderedElementsAre("1 before 0", "1 before 2"));
}

TEST(RerunPlan, AStopCountsTheFailedPollsBeforeIt) {
  const Trace trace = parse_text_trace("0: Iprobe from=0 tag=1 -> empty; Iprobe from=0 tag=2 -> empty; Barrier");
  const Position barrier = trace.threads[0].events.size() - 2;
  ASSERT_EQ((trace[{ThreadId{0}, barrier}].call.function), Function::Barrier);
  EXPECT_EQ(stop_before(trace, {ThreadId{0}, barrier - 2}).answer, 0);
  EXPECT_EQ(stop_before(trace, {ThreadId{0}, barrier - 1}).answer, 1);
  EXPECT_EQ(stop_before(trace, {ThreadId{0}, barrier}).answer, -1);
}

TEST(RerunCommand, StopsTheCulpritAndNotWhoeverWaitsForIt) {
  const std::string text =
      "library \"Open MPI v4.1.4\"\n0: Recv from=1 -> unfinished\n1: Recv from=2 -> unfinished\n2: Recv from=1 -> "
      "unfinished";
  const Finding finding = check_text(text).findings.at(0);
  const Trace trace = parse_text_trace(text);
  EXPECT_EQ(parse_call_number(trace, finding.stop.value_or(StopPoint()).call), last_event(trace, ThreadId{1}));
}

TEST(RerunCommand, QuotesNamesAndNeedsARecording) {
  Finding finding{.witness = "a b.witness", .stop = StopPoint{"1:0:7", true, "-it's"}};
  EXPECT_EQ(phrase_rerun(finding),
            R"(mpirewind rerun './-it'\''s' --witness 'a b.witness' --stop-at 1:0:7 -- LAUNCHER ARGS...)");
  finding.witness.clear();
  EXPECT_EQ(phrase_rerun(finding), "");
  EXPECT_FALSE(check_text("0: Send to=1; Recv from=1\n1: Send to=0; Recv from=0").findings.at(0).stop);
}

}  // namespace
}  // namespace mpirewind
