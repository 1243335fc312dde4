#include "tests/recording/recorded.hpp"
#include "tests/support/reports.hpp"
#include "traces/log/log.hpp"

namespace mpirewind {
namespace {

class Threads : public OnBothMpis {
 protected:
  // The job is ended by its own pulses, however slowly they come.
  static bool all_in_mpi(const std::string& scene) {
    JobOptions job = job_of(GetParam(), 1, {"threads", scene});
    job.inspect = [folder = job.folder, last = Ticks{}, pulses = 0](Duration quiet) mutable {
      if (quiet == Duration{}) return (pulses = 0) != 0;
      const Pulse pulse = read_log_head(list_logs(folder).at(0)).pulse;
      if (pulse.initialised != 0 && std::exchange(last, pulse.ticks) != pulse.ticks) ++pulses;
      return pulses > 4;
    };
    const Recorded run(job);
    EXPECT_EQ(run.ending(0).fate, Fate::stopped) << scene;
    return run.ending(0).all_threads_in_mpi;
  }
};
MPIREWIND_ON_BOTH_MPIS(Threads);

TEST_P(Threads, ThatWaitInMpiOrForEachOtherAreKnownToBeStuck) {
  for (const char* scene : {"no_more_threads", "threads_receive", "threads_join", "threads_await_each_other"})
    EXPECT_TRUE(all_in_mpi(scene)) << scene;
}

TEST_P(Threads, ThatMayYetWakeAreNot) {
  for (const char* scene :
       {"threads_sleep", "threads_await_timeout", "threads_await_signal", "threads_poll", "threads_from_before_init"})
    EXPECT_FALSE(all_in_mpi(scene)) << scene;
}

TEST_P(Threads, ThatFreeOneGroupAtOnceLeakNone) {
  const Recorded run(job_of(GetParam(), 1, {"threads", "threads_share_a_group"}));
  const Report report = check_report(run.trace, {});
  EXPECT_EQ(complaints_of(report), "");
}

}  // namespace
}  // namespace mpirewind
