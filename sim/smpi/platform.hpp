#pragma once

#include <simgrid/forward.h>

#include <vector>

#include "sim/run/timed/network.hpp"

namespace mpirewind {

// Builds or loads the SimGrid platform, and returns a host for each of the plan's.
std::vector<simgrid::s4u::Host*> make_platform(const simgrid::s4u::Engine& engine, const NetworkPlan& plan);

}  // namespace mpirewind
