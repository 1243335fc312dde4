#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "sim/program/cycles/loops.hpp"

namespace mpirewind {

// A cycle of one loop and a cycle of another that share a message or a collective.
struct CycleLink {
  std::uint32_t ours = 0;
  std::uint32_t theirs = 0;

  friend auto operator<=>(const CycleLink&, const CycleLink&) = default;
};

// For each loop, by the other loop's position.
using CycleLinks = std::vector<std::map<std::size_t, std::vector<CycleLink>>>;

// Runs the trace to see which cycles meet. The loops are in the order of their threads and positions.
CycleLinks find_links(const Trace& trace, std::span<const Loop> loops);

}  // namespace mpirewind
