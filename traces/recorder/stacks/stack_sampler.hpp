// Keeps the stacks of all threads in the log's header, for as long as the process finishes no call. Nobody has to ask,
// so they are there for a reader on another host, and after SIGKILL. The heartbeat's thread does all of it, by reading:
// no other thread is stopped or signalled, and no lock is taken that the program could want.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "traces/recorder/stacks/python_threads.hpp"
#include "traces/units.hpp"

namespace mpirewind::recorder {

class StackSampler {
 public:
  // For a process that has finished no call for this long.
  bool is_due(Duration quiet);
  // The encoded LoggedStacks, in at most `room` bytes. `numbers` are the log's, of the threads that have called MPI.
  std::string take(const std::map<pid_t, std::uint32_t>& numbers, const PythonThreads& python, std::size_t room);

 private:
  Duration last_quiet_{};
  Duration taken_at_{};  // in this silence
  Duration spent_{};     // of processor time, in all
};

}  // namespace mpirewind::recorder
