// All that a law may depend on.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "traces/units.hpp"

namespace mpirewind::laws {

// What a term gives where it says nothing, as the side of a square does for 24 ranks.
inline constexpr std::int64_t undefined = INT64_MIN;
// What it gives for a neighbour beyond the edge.
inline constexpr std::int64_t nobody = raw(Rank::null);

struct Member {
  std::int64_t rank = -1;  // negative if it is not to be used
  std::int64_t size = 0;

  friend bool operator==(const Member&, const Member&) = default;
};

// Of a loop, or of the entries of a list.
struct Counter {
  std::int64_t at = 0;
  std::int64_t count = 0;  // 0 if there is no such loop

  friend bool operator==(const Counter&, const Counter&) = default;
};

// Innermost first.
using Counters = std::array<Counter, 4>;

inline Counters entering(const Counters& outer, Counter inner) { return {inner, outer[0], outer[1], outer[2]}; }

struct Situation {
  std::int64_t problem = 0;  // the problem size, or 0 if none was given
  Member world;
  Member local;            // in the call's communicator
  std::int64_t peer = -1;  // likewise: the call's peer or root, or the member that an entry of a list is for
  std::int64_t open = -1;  // how many requests the process holds
  Counters counters;

  friend bool operator==(const Situation&, const Situation&) = default;
};
static_assert(std::has_unique_object_representations_v<Situation>);

}  // namespace mpirewind::laws
