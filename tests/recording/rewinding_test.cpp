#include "tests/recording/recorded.hpp"
#include "tools/job/rewind.hpp"
#include "traces/rerun_plan.hpp"

namespace mpirewind {
namespace {

class Rewinding : public OnBothMpis {
 protected:
  static JobOptions scene(int ranks, const std::string& name, int variant) {
    return job_of(GetParam(), ranks, {"reruns", name, std::to_string(variant)});
  }

  RewindResult rerun(const JobOptions& first, JobOptions again, const Rewind& rewind = {}) {
    folder_ = again.folder = scratch_path();
    return rewind_job(Recorded(first).trace, rewind, again);
  }

  RewindResult rerun_changed(int ranks, const std::string& name, int recorded = 0, int changed = 1) {
    return rerun(scene(ranks, name, recorded), scene(ranks, name, changed));
  }

  bool was_told(Topic topic) const { return read_notice(folder_, topic).has_value(); }
  DepartureCause cause() const { return as<DepartureCause>(read_notice(folder_, Topic::departure).value().cause); }

 private:
  std::filesystem::path folder_;
};
MPIREWIND_ON_BOTH_MPIS(Rewinding);

MATCHER(Repeats, "") { return arg.status == 0 && !arg.has_left; }
MATCHER(LeavesAndFinishes, "") { return arg.status == 0 && arg.has_left; }

TEST_P(Rewinding, EveryMixtureOfRacesIsRepeated) {
  const unsigned first_seed = ::testing::GTEST_FLAG(random_seed) * 100;
  for (unsigned seed = first_seed; seed < first_seed + 6; ++seed) {
    const JobOptions job = job_of(GetParam(), 3, {"any_order", "rounds", std::to_string(seed), "25"});
    EXPECT_THAT(rerun(job, job), Repeats()) << "seed " << seed;
    EXPECT_FALSE(was_told(Topic::other_polls)) << "seed " << seed;
  }
}

TEST_P(Rewinding, AnotherProgramIsLetGo) {
  const auto rounds = [](const char* seed) { return job_of(GetParam(), 3, {"any_order", "rounds", seed, "10"}); };
  EXPECT_THAT(rerun(rounds("1"), rounds("2")), LeavesAndFinishes());
}

TEST_P(Rewinding, CallsInsideCallbacksAreNoDeparture) { EXPECT_THAT(rerun_changed(2, "callbacks"), Repeats()); }

TEST_P(Rewinding, ThreadsMayStartInAnotherOrder) {
  EXPECT_THAT(rerun_changed(2, "threads_in_either_order"), Repeats());
}

TEST_P(Rewinding, AHeldReceiveOutlivesItsType) { EXPECT_THAT(rerun_changed(2, "freed_type"), Repeats()); }

TEST_P(Rewinding, ACancelComesOutAsRecordedWhoeverIsFirst) {
  EXPECT_THAT(rerun_changed(2, "cancel_race", 0, 1), Repeats());
  EXPECT_THAT(rerun_changed(2, "cancel_race", 1, 0), Repeats());
}

TEST_P(Rewinding, AnotherNumberOfIdlePollsIsToldAndBorne) {
  for (const int polls : {3, 9}) {
    EXPECT_THAT(rerun_changed(1, "idle_polls", 5, polls), Repeats());
    EXPECT_TRUE(was_told(Topic::other_polls));
  }
}

TEST_P(Rewinding, ReadsThatAreLoggedAsPollsAreRepeated) {
  const JobOptions job = job_of(GetParam(), 2, {"polls", "constant_reads", "300"});
  EXPECT_THAT(rerun(job, job), Repeats());
  EXPECT_FALSE(was_told(Topic::other_polls));
}

TEST_P(Rewinding, AWaitForAValueMayTakeMoreRoundsOrFewer) {
  for (const char* way : {"0", "1", "2"}) {
    const auto after = [&](const char* delay_us) {
      return job_of(GetParam(), 2, {"polls", "late_value", way, delay_us});
    };
    EXPECT_THAT(rerun(after("300000"), after("30000")), Repeats()) << way;
    EXPECT_THAT(rerun(after("30000"), after("300000")), Repeats()) << way;
  }
}

TEST_P(Rewinding, AnAnswerThatCannotComeIsGivenUp) {
  EXPECT_THAT(rerun_changed(3, "other_communicator"), LeavesAndFinishes());
  EXPECT_EQ(cause(), DepartureCause::missing_answer);
}

TEST_P(Rewinding, AnAnswerThatCannotBeForcedIsStillCompared) {
  EXPECT_THAT(rerun_changed(3, "persistent_wildcard"), LeavesAndFinishes());
  EXPECT_EQ(cause(), DepartureCause::other_answer);
}

TEST_P(Rewinding, AStopNamesItsThreadAndOutlivesASuspendedDebugger) {
  const Recorded first(scene(2, "threads_in_either_order", 0));
  const JobOptions again = scene(2, "threads_in_either_order", 0);
  const Rewind rewind{.stop = EventRef{first.trace.processes[0].threads.at(1), 0}, .debugger = "kill -TSTP 0; true"};
  EXPECT_THAT(rewind_job(first.trace, rewind, again), Repeats());
  const Notice stop = read_notice(again.folder, Topic::stop).value();
  EXPECT_GT(stop.thread_id, 0);
  EXPECT_NE(stop.thread_id, stop.pid);
}

TEST_P(Rewinding, AStopIsBeforeACallThatEnclosesOthers) {
  const JobOptions job = scene(2, "callbacks", 0);
  const Recorded first(job);
  const EventRef finalize{ThreadId{0}, first.events(0).size() - 1};
  const JobOptions again = scene(2, "callbacks", 0);
  EXPECT_THAT(rewind_job(first.trace, {.stop = finalize, .debugger = "true"}, again), Repeats());
  const Notice stop = read_notice(again.folder, Topic::stop).value();
  EXPECT_EQ(as<Function>(stop.call.function), Function::Finalize);
  EXPECT_EQ(stop.ordinal, finalize.position - 2);
}

}  // namespace
}  // namespace mpirewind
