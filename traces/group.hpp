// A group, as a call holds it: a list of ranks of the call's communicator.
#pragma once

#include <algorithm>
#include <cstdint>

#include "traces/trace.hpp"

namespace mpirewind {

// Whether it is the communicator's own group, with all its members in their order.
inline bool is_whole_group(const List& ranks, std::int64_t comm_size) {
  return std::ssize(ranks) == comm_size && std::ranges::is_sorted(ranks);
}

}  // namespace mpirewind
