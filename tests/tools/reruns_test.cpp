#include "tools/job/reruns.hpp"

#include <deque>

#include "tests/support/checking.hpp"
#include "tools/job/fault_trials.hpp"
#include "tools/job/rerun_allowance.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

struct ScriptedRun {
  std::string trace;
  StepResult steps = StepResult::taken;
  std::optional<int> status = 0;
  bool cut_off = false;
};

// Plays the given runs, and the last one again and again.
class ScriptedProgram : public RealProgram {
 public:
  explicit ScriptedProgram(std::deque<ScriptedRun> runs) : runs_(std::move(runs)) {}

  std::optional<ForcedRun> run(const Rerun& rerun) override {
    if (runs_.empty()) return std::nullopt;
    const ScriptedRun next = runs_.front();
    if (runs_.size() > 1) runs_.pop_front();
    return ForcedRun{Program(std::make_shared<const Trace>(parse_text_trace(next.trace))), "rerun",
                     std::vector(rerun.plan.steps, next.steps), next.status, next.cut_off};
  }

 private:
  std::deque<ScriptedRun> runs_;
};

std::string race(int first, int second) {
  return "0: Recv from=any ignore-status @r.c:1 -> from=" + std::to_string(first) +
         "; Recv from=" + std::to_string(second) + " @r.c:2\n1,2: Send to=0 @r.c:3";
}

const ScriptedRun hung{
    "0: Recv from=any @r.c:1 -> from=2; Recv from=2 @r.c:2 -> unfinished\n"
    "1,2: Send to=0 @r.c:3; Finalize -> unfinished",
    StepResult::taken, std::nullopt};

Report try_on(std::deque<ScriptedRun> runs, std::uint32_t reruns_max = 8) {
  ScriptedProgram program(std::move(runs));
  return word(
      check_with_reruns(Program(parse_text_trace("launcher-status 0\n" + race(1, 2))), {}, program, {reruns_max}));
}

TEST(Reruns, AHangOfTheForcedRunConfirmsTheFindingAndKeepsItsWitness) {
  const Report report = try_on({hung});
  EXPECT_EQ(report.search->reruns, 1U);
  ASSERT_THAT(outline(report), Contains("deadlock confirmed 2"));
  EXPECT_EQ(verdict_of(report), Verdict::fail);
  EXPECT_FALSE(report.findings[0].witness_text.empty());
}

Report try_faults(const std::string& fault, std::deque<ScriptedRun> runs, std::uint32_t reruns_max = 8) {
  ScriptedProgram program(std::move(runs));
  const Trace first =
      parse_text_trace("launcher-status 0\n0: Send to=1 @a.c:1; Send to=1 @a.c:2\n1: Recv from=0; Recv from=0");
  return word(check_with_faults(Program(first), {.what_if = {.faults = {fault}}}, program, {reruns_max}));
}

ScriptedRun struck_in_send(int nth, const std::string& calls) {
  return {"launcher-status 0\ninjected 0 \"error:rank=0,in=MPI_Send,nth=" + std::to_string(nth) +
          "\"\n1: Recv from=0; Recv from=0\n0: " + calls};
}

const std::string fails_at_first = "Send to=1 @a.c:1 -> error=injected; Send to=1 @a.c:1; Send to=1 @a.c:2";
const ScriptedRun repeats_first = struck_in_send(1, fails_at_first);
const ScriptedRun repeats_second =
    struck_in_send(2, "Send to=1 @a.c:1; Send to=1 @a.c:2 -> error=injected; Send to=1 @a.c:2");

TEST(Reruns, FaultsPassOnlyOnceEachSiteWasStruck) {
  const std::string fault = "error:rank=any,in=MPI_Send";
  EXPECT_TRUE(passes(try_faults(fault, {repeats_first, repeats_second})));
  EXPECT_TRUE(is_inconclusive_without_findings(try_faults(fault, {repeats_first, repeats_second}, 1)));
  EXPECT_TRUE(is_inconclusive_without_findings(try_faults(fault, {repeats_first, struck_in_send(2, fails_at_first)})));
  EXPECT_TRUE(is_inconclusive_without_findings(try_faults(fault, {})));
  EXPECT_TRUE(is_inconclusive_without_findings(try_faults("error:rank=any,in=MPI_Bcast", {repeats_first})));
}

TEST(Reruns, ARunWithAFaultThatWasCutOffIsNoPass) {
  ScriptedRun endless = repeats_second;
  endless.status.reset();
  endless.cut_off = true;
  EXPECT_TRUE(is_inconclusive_without_findings(try_faults("error:rank=any,in=MPI_Send", {repeats_first, endless})));
}

TEST(Reruns, ARunThatWasMerelyCutOffConfirmsNothing) {
  ScriptedRun slow = hung;
  slow.cut_off = true;
  const Report report = try_on({slow});
  ASSERT_THAT(outline(report), ElementsAre("deadlock possible 2"));
  EXPECT_THAT(report.findings[0].notes, Contains(HasSubstr("no proof of a hang")));
  EXPECT_EQ(report.search->reruns, 1U);
}

TEST(Reruns, ARefutedFindingIsDroppedAndCountedOnceThoughItComesBackMirrored) {
  const Report report = try_on({{race(2, 1)}, {race(1, 2)}});
  EXPECT_TRUE(passes(report));
  EXPECT_EQ(report.search->refuted, 1U);
}

TEST(Reruns, ARunThatLeavesTheWitnessSettlesNothing) {
  const Report report = try_on({{race(1, 2), StepResult::departed}});
  ASSERT_THAT(outline(report), ElementsAre("deadlock possible 2"));
  EXPECT_EQ(report.search->refuted, 0U);
  EXPECT_THAT(report.findings[0].notes, Contains(HasSubstr("left the witness")));
}

TEST(Reruns, AForcedRunThatExitsBadlyDoesNotRefute) {
  const Report report = try_on({{race(2, 1), StepResult::taken, 9}});
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
  EXPECT_THAT(report.doubts, Contains(HasSubstr("status 9")));
}

TEST(Reruns, StopsAtTheStatedNumberOfRerunsOrWhenInterrupted) {
  EXPECT_EQ(try_on({{race(1, 2), StepResult::departed}}, 1).search->reruns, 1U);
  EXPECT_THAT(outline(try_on({hung}, 0)), ElementsAre("deadlock possible 2"));
  EXPECT_THAT(try_on({}).doubts, Contains(HasSubstr("interrupted")));
}

Report rerun_alike(const std::string& text, StepResult steps, const RerunLimits& limits = {}) {
  ScriptedProgram program({{text, steps}});
  return word(check_with_reruns(Program(parse_text_trace("launcher-status 0\n" + text)), {}, program, limits));
}

// Three polls that never fail, in each of several iterations.
const std::string lucky_polls = R"(
  0: repeat 3 { Irecv from=1 -> a; Test a @p.c:1; Irecv from=1 -> b; Test b @p.c:2; Irecv from=1 -> c; Test c @p.c:3 }
  1: repeat 9 { Send to=0 })";

TEST(Reruns, IndependentLeadsShareARunAndAreThenNoLongerLeads) {
  EXPECT_EQ(check_text(lucky_polls).search->untried.size(), 3U);
  const Report report = rerun_alike(lucky_polls, StepResult::taken);
  EXPECT_TRUE(report.search->complete);
  EXPECT_EQ(report.search->reruns, 2U) << "one is with the strictest library";
}

TEST(Reruns, ALeadThatNoRunReachesStaysOne) {
  EXPECT_EQ(rerun_alike(lucky_polls, StepResult::unreached).search->untried.size(), 3U);
}

TEST(Reruns, AnOrderOfThreadsThatTheProgramKeepsOutOfIsRefuted) {
  const std::string text =
      "0-1: Init_thread level=multiple\n0.1: Send to=1 bytes=8 at=1ms\n0.2: Send to=1 bytes=64 at=2ms\n"
      "1: Recv from=0 bytes=8; Recv from=0 bytes=64\n0-1: Finalize at=1s";
  EXPECT_TRUE(passes(rerun_alike(text, StepResult::late)));
  EXPECT_THAT(outline(rerun_alike(text, StepResult::departed)), ElementsAre("truncation possible 0,1"));
}

TEST(RerunAllowance, IsAMultipleOfTheFirstRunUnlessACountIsGiven) {
  using namespace std::chrono_literals;
  RerunAllowance usual({.first_took = 100s}, std::nullopt);
  EXPECT_EQ(usual.time_for_leads(), 500s);
  EXPECT_LE(usual.begin_rerun(), 2000s);
  EXPECT_EQ(RerunAllowance({.count = 3, .first_took = 100s}, std::nullopt).time_for_leads(), std::nullopt);
  const RerunAllowance hurried({.count = 3, .first_took = 100s}, std::chrono::steady_clock::now() + 150s);
  EXPECT_FALSE(hurried.allows(false)) << "a run that --time-limit would cut off is not begun";
}

TEST(Reruns, WhatCannotBeForcedIsNeverRefuted) {
  const std::string text =
      "0: Ibcast root=0 -> r; Wait r @b.c:1; Send to=1\n1: Recv from=0 @b.c:2; Ibcast root=0 -> r; Wait r";
  ScriptedProgram program({{text}});
  EXPECT_THAT(
      outline(word(check_with_reruns(Program(parse_text_trace("launcher-status 0\n" + text)), {}, program, {8}))),
      ElementsAre("deadlock predicted 0,1"));
}

}  // namespace
}  // namespace mpirewind
