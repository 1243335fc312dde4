#pragma once

#include <string>
#include <vector>

#include "sim/machine.hpp"

namespace mpirewind {

// Notes on why a receive or probe found nothing: messages that miss it by one field, or an earlier wildcard that took
// one from the same sender.
std::vector<std::string> near_misses(const Machine& machine, const Operation& receive);

}  // namespace mpirewind
