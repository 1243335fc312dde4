// Traces each thread that a faulty run leaves stuck back to the fault that holds it up.
#pragma once

#include <map>
#include <vector>

#include "replay/explain/wait_graph.hpp"
#include "sim/timed/timed_run.hpp"

namespace mpirewind {

struct Hindrances {
  std::vector<Standing> standings;
  std::map<std::size_t, Knot> by_fault;            // whom each fault kills, stops or leaves without a message
  std::map<std::size_t, const Passage*> messages;  // the first of each fault's that somebody waits for
  std::vector<Knot> deadlocks;                     // those that no fault has a part in
  std::vector<ThreadId> bystanders;                // blocked, but in no knot, as in MPI_Finalize or in an accept
};

Hindrances trace_hindrances(const TimedRun& run);

}  // namespace mpirewind
