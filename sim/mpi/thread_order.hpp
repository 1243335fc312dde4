// The order among the threads of one process. A trace cannot show which of them waited for which, so by default each
// call keeps its recorded place: after the calls that had been entered before it, and after the return of those that
// had returned.
#pragma once

#include <set>
#include <utility>
#include <vector>

#include "sim/mpi/requests.hpp"

namespace mpirewind::mpi {

class ThreadOrder {
 public:
  explicit ThreadOrder(const State& state);

  // Whether its process has other threads. The functions below are only for such a thread.
  bool applies_to(ThreadId thread) const { return !threads_.empty() && threads_[index(thread)].has_siblings; }
  // The recorded time up to which it has come: the start of its next call, or the end of the one that it is in.
  Duration recorded_time(ThreadId thread) const { return threads_[index(thread)].time; }
  bool may_enter(ThreadId thread, const State& state) const;

  // The thread has entered or left a call.
  void update(ThreadId thread, const State& state);
  // Wakes the threads of this process whose turn has come.
  void wake_next(ProcessId process, State& state) const;
  // Lets a thread that waits for its turn go ahead of its siblings. False if its call depends on one of theirs.
  bool overtake(ThreadId thread, const Requests& requests, State& state);

 private:
  struct Progress {
    Duration time{};
    bool has_siblings = false;
    bool overtakes = false;
  };

  // Both are empty if no process has two threads.
  std::vector<Progress> threads_;
  std::vector<std::set<std::pair<Duration, ThreadId>>> going_on_;  // of each process, those that have calls left
};

}  // namespace mpirewind::mpi
