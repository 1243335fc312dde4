// Traces each thread that a faulty run leaves stuck back to the fault that holds it up.
#pragma once

#include <map>
#include <vector>

#include "replay/analysis/hangs/wait_graph.hpp"
#include "sim/run/run.hpp"

namespace mpirewind {

struct FaultTargets {
  std::vector<ThreadStatus> statuses;
  std::map<std::size_t, BlockedGroup> by_fault;         // whom each fault kills, stops or leaves without a message
  std::map<std::size_t, const TimedMessage*> messages;  // the first of each fault's that somebody waits for
  std::vector<BlockedGroup> deadlocks;                  // those that no fault has a part in
  std::vector<ThreadId> bystanders;                     // blocked, but in no group, as in MPI_Finalize or in an accept
};

FaultTargets find_fault_targets(const RunOutcome& run);

}  // namespace mpirewind
