#include <linux/perf_event.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/recording/recorded.hpp"
#include "traces/frames.hpp"
#include "traces/log/log.hpp"

namespace mpirewind {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Stacks : public OnBothMpis {
 protected:
  // The job is ended by SIGKILL once every process has logged its stacks in a silence of a second.
  static JobOptions until_stacks_are_taken(JobOptions job, std::size_t ranks) {
    job.inspect = [ranks, folder = job.folder](Duration quiet) {
      const auto has_stacks = [](const std::filesystem::path& path) {
        const Log log = read_log(path);
        const std::vector<LoggedStack> stacks = stacks_in(log.header).threads;
        return log.head.pulse.initialised != 0 && !stacks.empty() && stacks.front().thread == 0;
      };
      return quiet > std::chrono::seconds(1) &&
             std::cmp_equal(std::ranges::count_if(list_logs(folder), has_stacks), ranks);
    };
    return job;
  }

  // The marks on the source lines of each thread's stack, from the inside out.
  static std::vector<std::string> marks_of(const Recorded& run, int process) {
    std::vector<std::string> marks;
    for (const ThreadStack& taken : run.ending(process).stacks) {
      for (const Frame& frame : run.trace.sites[taken.stack]) {
        const std::string line = frame.file.starts_with(TESTS) ? source_line_of(frame) : "";
        if (line.find("  // ") != std::string::npos || line.find("  # ") != std::string::npos)
          marks.push_back(line.substr(line.rfind(' ') + 1));
      }
    }
    return marks;
  }

  static const Stack& first_stack(const Recorded& run, int process) {
    return run.trace.sites[run.ending(process).stacks.at(0).stack];
  }

  static bool kernel_samples_threads() {
    perf_event_attr wanted{.type = PERF_TYPE_SOFTWARE, .size = sizeof wanted, .config = PERF_COUNT_SW_TASK_CLOCK};
    wanted.exclude_kernel = wanted.exclude_hv = 1;
    return prctl(PR_GET_SECCOMP) <= 0 &&
           close(static_cast<int>(syscall(SYS_perf_event_open, &wanted, 0, -1, -1, 0))) == 0;
  }
};
MPIREWIND_ON_BOTH_MPIS(Stacks);

TEST_P(Stacks, OfSleepingThreadsReachMain) {
  const Recorded run(until_stacks_are_taken(job_of(GetParam(), 3, {"stacks", "stand_still"}), 3));
  EXPECT_THAT(marks_of(run, 0), ElementsAre("reads"));
  EXPECT_THAT(marks_of(run, 1), ElementsAre("pauses"));
  EXPECT_THAT(marks_of(run, 2), ElementsAre("joins", "locks"));
  EXPECT_THAT(first_stack(run, 2).front().function, HasSubstr("pthread_join"));
  for (int rank = 0; rank < 3; ++rank) EXPECT_EQ(first_stack(run, rank).back().function, "main") << "rank " << rank;
}

TEST_P(Stacks, OfComputingThreadsDoToo) {
  if (!kernel_samples_threads()) GTEST_SKIP() << "this system forbids perf_event_open";
  const Recorded run(until_stacks_are_taken(job_of(GetParam(), 1, {"stacks", "compute"}), 1));
  EXPECT_THAT(marks_of(run, 0), ElementsAre("computes"));
  EXPECT_EQ(first_stack(run, 0).back().function, "main");
}

TEST_P(Stacks, AreTakenWithoutCuttingASystemCallShort) {
  const Recorded run(job_of(GetParam(), 1, {"stacks", "sleep_undisturbed"}));
  EXPECT_EQ(run.result.status, 0);
  EXPECT_GT(read_log(list_logs(run.folder).at(0)).header.stacks.commit.size(), 0);
  EXPECT_TRUE(run.ending(0).stacks.empty());
}

TEST_P(Stacks, HoldPythonFramesWhileAnotherThreadHasTheInterpreter) {
  if (GetParam() != "openmpi") GTEST_SKIP() << "Debian's mpi4py is built for Open MPI";
  const Recorded run(
      until_stacks_are_taken(job_of("openmpi", 1, {"/usr/bin/python3", TESTS "/recording/programs/stacks.py"}), 1));
  EXPECT_THAT(marks_of(run, 0), ElementsAre("waits", "recurses", "recurses", "starts", "computes"));
  std::vector<std::string> functions;
  for (const ThreadStack& taken : run.ending(0).stacks)
    functions.push_back(shown_frame(run.trace.sites[taken.stack])->function);
  EXPECT_THAT(functions, Contains("zähle"));
}

}  // namespace
}  // namespace mpirewind
