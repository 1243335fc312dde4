#pragma once

#include <cstddef>
#include <string>

#include "traces/comparison.hpp"

namespace mpirewind {

// Shows the first `groups_max` partings, and counts the rest.
std::string comparison_text(const Trace& good, const Trace& bad, const Comparison& comparison, std::size_t groups_max);

}  // namespace mpirewind
