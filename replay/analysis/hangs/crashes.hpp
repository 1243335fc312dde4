#pragma once

#include <vector>

#include "replay/analysis/hangs/wait_graph.hpp"
#include "replay/finding.hpp"

namespace mpirewind {

// The crashes of a recorded run, one finding for each way of dying. `earlier` are the findings about the calls
// themselves: a process that died in a call which one of them explains gets no finding of its own.
std::vector<Finding> describe_crashes(const Machine& machine, const std::vector<ThreadStatus>& statuses,
                                      const std::vector<BlockedGroup>& groups, const std::vector<Finding>& earlier);

}  // namespace mpirewind
