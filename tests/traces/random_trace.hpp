#pragma once

#include <cstdint>

#include "traces/trace.hpp"

namespace mpirewind {

// A trace that no program would make, in which any field may hold any value that its tables allow.
Trace random_trace(std::uint64_t seed);

}  // namespace mpirewind
