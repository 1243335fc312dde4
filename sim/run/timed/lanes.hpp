// Gives each process a lane. A lane costs SimGrid a stack and some mailboxes, so the processes of a crowded node
// share a few, and so do spawned jobs, which come and go. Sharing a lane changes no time. A long trace gets spare
// ones, which take over from a lane that has much under way.
#pragma once

#include <vector>

#include "sim/run/timed/network.hpp"

namespace mpirewind {

struct LanePlan {
  NetworkPlan network;
  std::vector<Lane> of_process;
};

LanePlan plan_lanes(const Trace& trace, const Placement& placement, const Fabric& fabric);

}  // namespace mpirewind
