// The wait-for graph of a machine that has stopped. A Waitall or a collective waits for all of its parts, and a
// wildcard or a Waitany for any, so a cycle alone proves nothing. Whoever could still be served is released first, to a
// fixpoint. In what is left, the strongly connected components that wait on no other are the root of the trouble.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/mpi/machine.hpp"
#include "sim/mpi/waits.hpp"

namespace mpirewind {

enum class Activity : std::uint8_t {
  free,       // it may yet do anything, or we cannot tell
  inactive,   // it has nothing more to do, but its process has other threads
  waiting,    // for what wait_of() says
  finalized,  // its process has reached MPI_Finalize
  crashed,
  idle,     // outside MPI
  stalled,  // inside a call that needs nothing more from anybody
};

struct ThreadStatus {
  Activity activity = Activity::free;
  ThreadWait wait;  // if waiting
};

struct BlockedGroup {
  Activity activity = Activity::waiting;  // of its culprits; waiting if they wait for each other
  std::vector<ThreadId> culprits;
  std::vector<ThreadId> waiters;  // those that wait for the culprits themselves, if the culprits wait for nobody
  std::vector<ThreadId> victims;  // all others that are held up; each belongs to one group
  Caveat caveat = Caveat::none;   // the weightiest on which it rests

  bool is_deadlock() const { return activity == Activity::waiting || activity == Activity::finalized; }
  // Those whose calls at fault do not return.
  const std::vector<ThreadId>& blocked() const { return activity == Activity::finalized ? waiters : culprits; }
  std::vector<ThreadId> all() const;
  // Takes its threads and its activity.
  void absorb(const BlockedGroup& part);
};

// One status for each thread. A process that has finalized makes a group only if somebody waits for it.
std::vector<BlockedGroup> find_blocked_groups(const Machine& machine, const std::vector<ThreadStatus>& statuses);

}  // namespace mpirewind
