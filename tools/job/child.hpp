// A command and all the processes that descend from it. Launchers give ranks groups and sessions of their own, so we
// adopt orphans and follow parents instead.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <set>
#include <vector>

#include "tools/job/environment.hpp"

namespace mpirewind {

// For a launcher that has been told to end. Open MPI's mpirun sleeps for two seconds on its way out.
inline constexpr Duration cleanup_time = std::chrono::seconds(5);

// While it lives, the signals that a job should get wait for next() and do not act on us.
class SignalQueue {
 public:
  SignalQueue();
  ~SignalQueue();
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;

  // Nothing if the time passes first, or if a child of ours ends.
  std::optional<siginfo_t> next(Duration patience) const;
  const sigset_t& earlier_mask() const { return earlier_mask_; }

 private:
  sigset_t queued_{};
  sigset_t earlier_mask_{};
  struct sigaction earlier_child_action_ {};
  struct sigaction earlier_size_action_ {};
};

class Child {
 public:
  // Throws InputError if the command cannot run.
  Child(const JobOptions& options, const JobVariables& variables, const SignalQueue& signals);

  pid_t pid() const { return pid_; }
  // Its wait status, once it has ended.
  std::optional<int> status();

  // Ends every process. The `ranks` among them are frozen first, so that their logs show the job as it stood; the
  // others get a moment to end remote ranks and to clean up.
  void end_all(const std::set<pid_t>& ranks);

 private:
  std::vector<pid_t> family() const;
  bool wait_for_all(Duration patience, int signal);

  const SignalQueue& signals_;
  std::set<pid_t> strangers_;  // children that we had before, such as the `tee` of a shell's redirection
  pid_t pid_ = 0;
  std::optional<int> status_;
};

}  // namespace mpirewind
