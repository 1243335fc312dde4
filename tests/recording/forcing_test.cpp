#include "tests/recording/recorded.hpp"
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
  EXPECT_THAT(read_step_results(run.folder, 2), ElementsAre(departed, unreached));
}

TEST_P(Forcing, AWaitanyReturnsTheRequestThatIsLate) {
  const Recorded run = force({.steps = {{Force::request, at(0, 3), 1}}, .patience = 30s}, scene(3, "any_request"));
  EXPECT_EQ(run.result.status, 0);
  EXPECT_THAT(run.trace.completions(run.call(0, Waitany)), ElementsAre(Completion{1}));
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

TEST(BadForcing, IsRefusedBeforeAnythingRuns) {
  JobOptions job = job_of("mpich", 1, {"forced", "lucky_poll"});
  job.force_plan = force_plan_text({}, Trace()) + "force=shove job=0\n";
  EXPECT_THAT([&] { run_recorded(job); },
              ::testing::ThrowsMessage<InputError>(HasSubstr("line 2 of the force plan: 'shove'")));
  EXPECT_FALSE(exists(job.folder));
}

}  // namespace
}  // namespace mpirewind
