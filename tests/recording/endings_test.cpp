#include <csignal>

#include "tests/recording/recorded.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

class Endings : public OnBothMpis {
 protected:
  // Rank 0 is never more than a victim.
  static Recorded play(const std::string& scene, Duration quiet = 30s) {
    Recorded run(ended_when_quiet(job_of(GetParam(), 2, {"endings", scene}), 2, quiet));
    EXPECT_EQ(run.ending(0).fate, Fate::stopped);
    EXPECT_EQ(run.last_call(0).function, Function::Recv);
    EXPECT_EQ(run.last_call(0).outcome, Outcome::unfinished);
    EXPECT_EQ(gaps_of(run.trace), "");
    return run;
  }
};
MPIREWIND_ON_BOTH_MPIS(Endings);

TEST_P(Endings, AFaultHasItsStack) {
  const Recorded run = play("segfaults");
  EXPECT_EQ(run.ending(1).fate, Fate::signalled);
  EXPECT_EQ(run.ending(1).code, SIGSEGV);
  EXPECT_THAT(source_line_of(run.trace.sites[run.ending(1).fault].at(0)),
              ::testing::HasSubstr("*(volatile int*)8 = 1"));
}

TEST(MpichEndings, AFaultWhoseHandlerEndsTheProcessIsACrash) {
  for (const std::string scene : {"handler_exits", "handler_gives_up"}) {
    const Recorded run(job_of("mpich", 2, {"endings", scene}));
    ASSERT_EQ(run.ending(1).fate, Fate::signalled) << scene;
    EXPECT_EQ(run.trace.sites[run.ending(1).fault].at(0).function, "touch_page");
  }
}

TEST(MpichEndings, AFaultThatWasRecoveredFromDoesNotHideALaterHang) {
  for (const std::string scene : {"handler_jumps", "handler_repairs"}) {
    const Recorded run(ended_when_quiet(job_of("mpich", 2, {"endings", scene}), 2, 1s));
    EXPECT_EQ(run.ending(1).fate, Fate::stopped) << scene;
  }
}

TEST_P(Endings, AFaultThatWasRecoveredFromIsNoCrash) {
  EXPECT_EQ(complaints_of(Recorded(job_of(GetParam(), 2, {"endings", "handler_jumps_after_finalize"})).report()), "");
}

TEST(MpichEndings, AStackOverflowLeavesWord) {
  const Recorded run(job_of("mpich", 2, {"endings", "overflows_stack"}));
  EXPECT_EQ(run.trace.sites[run.ending(1).fault].at(0).function, "descend");
}

// The launcher of MPICH 4.2 now and then loses the status, and nothing else says that the job was not killed as a
// whole.
TEST_P(Endings, OneThatWasKilledAloneHasVanished) {
  const Recorded run = play("is_killed");
  EXPECT_EQ(run.ending(1).fate, GetParam() == "mpich" && run.result.status == 0 ? Fate::stopped : Fate::vanished);
}

TEST_P(Endings, AnExitKeepsItsStatus) { EXPECT_EQ(play("exits").ending(1), (Ending{Fate::exited, 7})); }

TEST_P(Endings, AnAbortKeepsItsCode) {
  const Call last = play("aborts").last_call(1);
  EXPECT_EQ(last.function, Function::Abort);
  EXPECT_EQ(last.value, 5);
}

TEST_P(Endings, ACallThatTheLibraryAbortsKeepsItsArguments) {
  const Recorded run = play("passes_bad_rank");
  EXPECT_EQ(run.last_call(1).send.peer, Rank{99});
  EXPECT_EQ(run.last_call(1).error, ErrorClass::rank);
}

TEST(MpichEndings, AHandlerOfSigtermDoesNotHideWhereTheProcessStood) {
  const Recorded run(job_of("mpich", 2, {"endings", "aborts_when_terminated"}));
  EXPECT_EQ(run.last_call(1).function, Function::Ssend);
  EXPECT_EQ(run.last_call(1).outcome, Outcome::unfinished);
  EXPECT_EQ(run.ending(1).fate, Fate::stopped);
}

TEST(MpichEndings, SleepIsToldFromWork) {
  for (const std::string scene : {"sleeps", "computes"}) {
    const Recorded run(ended_when_quiet(job_of("mpich", 2, {"endings", scene}), 2, 1s));
    EXPECT_EQ(run.result.end, JobEnd::on_request);
    EXPECT_EQ(run.ending(1).fate, Fate::stopped);
    EXPECT_GT(run.ending(1).quiet, 500ms);
    EXPECT_EQ(run.ending(1).working, scene == "computes");
    EXPECT_FALSE(run.ending(0).working);
    EXPECT_EQ(run.trace.launcher_status, std::nullopt);
    EXPECT_NE(kill(static_cast<pid_t>(run.trace.processes[0].pid), 0), 0);
  }
}

TEST(MpichEndings, OneThatIsSuspendedHasNotDied) {
  const Recorded run(ended_when_quiet(job_of("mpich", 2, {"endings", "is_suspended"}), 2, 3500ms));
  EXPECT_EQ(run.ending(1).fate, Fate::stopped);
  EXPECT_GT(run.ending(1).quiet, 2s);
}

}  // namespace
}  // namespace mpirewind
