#include <random>

#include "tests/recording/recorded.hpp"
#include "tools/job/live.hpp"
#include "traces/error.hpp"
#include "traces/force_plan.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum Function;
using enum StepResult;

class Forcing : public OnBothMpis {
 protected:
  static JobOptions scene(int ranks, const std::string& name, const std::string& count = "1") {
    return job_of(GetParam(), ranks, {"forced", name, count});
  }

  // The plan's events are those of a first run, which is left alone.
  static Recorded force(const ForcePlan& plan, JobOptions job, int ranks_that_hang = 0) {
    job.force_plan = force_plan_text(plan, plan.steps.empty() ? Trace() : Recorded(job).trace);
    job.folder = scratch_path();
    return Recorded(ranks_that_hang > 0 ? ended_when_quiet(job, ranks_that_hang, 400ms) : job);
  }

  // The plan is made from a run with the argument 1, and forced on one with 2.
  static Recorded force_on_another_path(const ForcePlan& plan, int ranks, const std::string& name) {
    JobOptions job = scene(ranks, name, "2");
    job.force_plan = force_plan_text(plan, Recorded(scene(ranks, name, "1")).trace);
    return Recorded(job);
  }

  static EventRef at(std::uint32_t rank, Position position) { return {as<ThreadId>(rank), position}; }
};
MPIREWIND_ON_BOTH_MPIS(Forcing);

TEST_P(Forcing, AWildcardTakesTheSenderThatIsLate) {
  const Recorded run = force({.steps = {{Force::sender, at(0, 1), 2}}, .patience = 30s}, scene(3, "wildcard"));
  EXPECT_EQ(run.call(0, Recv).receive.peer, Rank::any);
  EXPECT_EQ(run.call(0, Recv).status.source, Rank{2});
  EXPECT_THAT(read_step_results(run.folder, 1), ElementsAre(taken));
}

TEST_P(Forcing, AnAnswerThatNeverComesLetsTheProgramGoOn) {
  const Recorded run = force({.steps = {{Force::sender, at(0, 1), 0}, {Force::expect, at(0, 2)}}, .patience = 50ms},
                             scene(3, "wildcard"));
  EXPECT_EQ(run.result.status, 0);
  EXPECT_THAT(read_step_results(run.folder, 2), ElementsAre(late, unreached));
}

TEST_P(Forcing, AWaitanyReturnsTheRequestThatIsLate) {
  const Recorded run = force({.steps = {{Force::request, at(0, 3), 1}}, .patience = 30s}, scene(3, "any_request"));
  EXPECT_EQ(run.result.status, 0);
  EXPECT_THAT(run.trace.completions(run.call(0, Waitany)), ElementsAre(Completion{1}));
}

TEST_P(Forcing, AWildcardWaitsForItsSenderAcrossABarrier) {
  const Recorded run = force({.steps = {{Force::sender, at(0, 1), 2}}, .patience = 30s}, scene(3, "across_barrier"));
  EXPECT_EQ(run.trace.completions(run.call(0, Wait)).at(0).status.source, Rank{2});
  EXPECT_EQ(run.call(0, Recv).status.source, Rank{1});
  EXPECT_THAT(read_step_results(run.folder, 1), ElementsAre(taken));
}

TEST_P(Forcing, AWildcardIsLetGoWhenAnotherProcessLeavesThePlan) {
  const ForcePlan plan{.steps = {{Force::sender, at(0, 1), 1}, {Force::expect, at(1, 1)}}, .patience = 24h};
  const Recorded run = force_on_another_path(plan, 3, "one_sender");
  EXPECT_EQ(run.result.status, 0);
  EXPECT_EQ(complaints_of(run.report()), "");
  EXPECT_THAT(read_step_results(run.folder, 2), ElementsAre(departed, departed));
}

TEST_P(Forcing, AWildcardIsLetGoWhenItsSenderSilentlyNeverComes) {
  const Recorded run =
      force_on_another_path({.steps = {{Force::sender, at(0, 1), 1}}, .patience = 50ms}, 3, "one_sender");
  EXPECT_EQ(run.result.status, 0);
  EXPECT_THAT(read_step_results(run.folder, 1), ElementsAre(departed));
}

TEST_P(Forcing, AStepThatIsReachedByOtherCallsIsNotTaken) {
  const Recorded run = force_on_another_path({.steps = {{Force::expect, at(0, 2)}}}, 1, "detour");
  EXPECT_THAT(read_step_results(run.folder, 1), ElementsAre(departed));
}

TEST_P(Forcing, AWaitsomeReturnsJustThePlannedRequests) {
  const Recorded run =
      force({.steps = {{Force::request, at(0, 7), 0}, {Force::request, at(0, 7), 2}}}, scene(1, "batch"));
  EXPECT_THAT(run.trace.completions(run.call(0, Waitsome)), ElementsAre(Completion{0}, Completion{2}));
  EXPECT_THAT(run.trace.completions(run.call(0, Waitsome, 1)), ElementsAre(Completion{1}));
}

TEST_P(Forcing, APlanOfVersion1IsFollowed) {
  JobOptions job = scene(3, "wildcard");
  job.force_plan =
      "plan=1 sends=library synchronise=0 patience-ns=30000000000\n"
      "force=sender job=0 rank=0 thread=0 ordinal=1 call=MPI_Recv offset=0 comm=-3 subject=0 answer=2 tag=-1\n";
  EXPECT_EQ(Recorded(job).call(0, Recv).status.source, Rank{2});
}

// Steps that suit their calls, with answers that may or may not be possible.
ForcePlan random_plan(const Trace& trace, std::mt19937 random) {
  const auto draw = [&](std::size_t bound) { return static_cast<std::int64_t>(random() % bound); };
  ForcePlan plan{.sends = as<SendRule>(draw(3)), .synchronise_collectives = draw(4) == 0, .patience = 100ms};
  for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) {
    const Sequence& events = trace.threads[thread].events;
    for (Position position = draw(events.size() / 2); position < events.size(); ++position) {
      const Call& call = events.call(position);
      const Semantics& meaning = semantics(call.function);
      const EventRef event{as<ThreadId>(thread), position};
      if (call.outcome != Outcome::returned || draw(3) == 0) continue;
      if (call.receive.peer == Rank::any) {
        const std::size_t ranks = trace.processes.size();
        plan.steps.push_back({Force::sender, event, static_cast<std::int64_t>((thread + ranks - 1 - draw(2)) % ranks)});
      } else if (meaning.quantifier != Quantifier::all) {
        plan.steps.push_back({Force::request, event, trace.completions(call).at(0).position});
      } else if (meaning.form == Form::poll) {
        plan.steps.push_back({std::array{Force::succeed, Force::hold_polls, Force::fail_poll}[draw(3)], event, 2});
      } else if (meaning.action == Action::send && meaning.mode == SendMode::standard) {
        plan.steps.push_back({draw(2) == 0 ? Force::synchronous : Force::buffered, event});
      }
    }
  }
  return plan;
}

TEST_P(Forcing, AnyPlanOnACorrectProgramFinishes) {
  const unsigned first_seed = ::testing::GTEST_FLAG(random_seed) * 100;
  for (unsigned seed = first_seed; seed < first_seed + 10; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    JobOptions job = job_of(GetParam(), 3, {"any_order", "rounds", std::to_string(seed), "5"});
    const Trace first = Recorded(job).trace;
    job.force_plan = force_plan_text(random_plan(first, std::mt19937(seed)), first);
    job.folder = scratch_path();
    const Recorded run(job);
    ASSERT_EQ(run.result.status, 0) << job.force_plan;
    ASSERT_EQ(complaints_of(run.report()), "") << job.force_plan;
  }
}

TEST_P(Forcing, APollIsHeldBack) {
  const Recorded run = force({.steps = {{Force::fail_poll, at(0, 3), 5}}}, scene(1, "lucky_poll"));
  EXPECT_EQ(run.events(0).at(3).call.outcome, Outcome::empty);
  EXPECT_GE(run.events(0).at(3).timing.repeats, 5);
  EXPECT_EQ(run.events(0).at(4).call.outcome, Outcome::returned);
}

TEST_P(Forcing, SynchronousSendsCannotCross) {
  const Recorded run =
      force({.steps = {{Force::synchronous, at(0, 1)}, {Force::synchronous, at(1, 1)}}}, scene(2, "crossing"), 2);
  EXPECT_THAT(run.functions(0), ElementsAre(Init_thread, Send));
  EXPECT_THAT(read_step_results(run.folder, 2), ElementsAre(entered, entered));
}

TEST_P(Forcing, BufferedSendsCrossAtAnySizeWithTheirDataIntact) {
  EXPECT_EQ(force({.sends = SendRule::buffered}, scene(2, "crossing", "1000000")).result.status, 0);
}

TEST(MpichForcing, AStartMakesItsPersistentSendSynchronous) {
  JobOptions job = job_of("mpich", 2, {"forced", "persistent_crossing"});
  const ForcePlan plan{.steps = {{Force::synchronous, {ThreadId{0}, 2}}, {Force::synchronous, {ThreadId{1}, 2}}}};
  job.force_plan = force_plan_text(plan, Recorded(job).trace);
  job.folder = scratch_path();
  const Recorded run(ended_when_quiet(job, 2, 400ms));
  EXPECT_THAT(run.functions(0), ElementsAre(Init_thread, Send_init, Start, Wait));
  EXPECT_THAT(read_step_results(run.folder, 2), ElementsAre(taken, taken));
}

TEST(MpichForcing, ASynchronisedRootCannotLeaveEarly) {
  JobOptions job = job_of("mpich", 2, {"forced", "early_root"});
  job.force_plan = force_plan_text({.synchronise_collectives = true}, Trace());
  EXPECT_THAT(Recorded(ended_when_quiet(job, 2, 400ms)).functions(0), ElementsAre(Init_thread, Bcast));
}

TEST(MpichForcing, AHangIsNotBelievedWhileThePlanWithholdsAMessage) {
  const ForcedRunPlan plan{
      .text =
          "plan=2 sends=library synchronise=0 patience-ns=3000000000\n"
          "force=sender job=0 rank=0 thread=0 ordinal=1 path=0 call=MPI_Irecv offset=0 subject=0 answer=0\n",
      .steps = 1};
  const ForcedRun run = run_forced(job_of("mpich", 2, {"forced", "stolen"}), plan).value();
  EXPECT_THAT(run.steps, ElementsAre(departed));
  EXPECT_EQ(judge_forced_run(plan, run).failures.at(0).kind, Kind::deadlock);
}

TEST(BadForcing, IsRefusedBeforeAnythingRuns) {
  JobOptions job = job_of("mpich", 1, {"forced", "lucky_poll"});
  job.force_plan = force_plan_text({}, Trace()) + "force=shove job=0\n";
  EXPECT_THAT([&] { run_recorded(job); },
              ::testing::ThrowsMessage<InputError>(HasSubstr("line 2 of the force plan: 'shove'")));
  EXPECT_FALSE(exists(job.folder));
}

}  // namespace
}  // namespace mpirewind
