// Tells when no thread of the program's can call MPI until one of the calls in progress returns. It may fail to see
// that, but never says so wrongly.
#pragma once

#include <sys/types.h>

#include <array>
#include <csignal>
#include <map>
#include <set>

#include "traces/units.hpp"

namespace mpirewind::recorder {

class ThreadWatch {
 public:
  // Around MPI_Init. The threads and signal handlers that come in between are the library's.
  void before_init();
  void after_init();

  // Given the threads that were inside one blocking call since the last look: whether all the program's other threads
  // slept all that time, with nobody but each other to wake them. The caller is the recorder's own thread.
  bool others_wait(const std::set<pid_t>& in_mpi);

 private:
  using ProcessorTimes = std::map<pid_t, Duration>;
  using Handlers = std::array<sighandler_t, NSIG>;

  static Handlers present_handlers();
  bool program_handles_signals() const;
  bool waits_for_thread(pid_t thread, const ProcessorTimes& threads) const;

  ProcessorTimes before_init_;
  pid_t harmless_ = 0;  // of those, one that starts no further thread
  Handlers handlers_before_init_{};
  Handlers librarys_handlers_{};
  std::set<pid_t> librarys_threads_;
  ProcessorTimes sleepers_;  // at the last look
};

}  // namespace mpirewind::recorder
