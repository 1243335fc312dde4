#pragma once

#include <cstdint>
#include <optional>

#include "sim/program/cycles/extend.hpp"

namespace mpirewind {

// How the recorded cycles become the new ones: copies of those in the window follow it, round and round, or the
// window is left out.
struct Splice {
  Window window;
  std::uint64_t copies = 0;
  bool drops = false;

  bool is_dropped(std::optional<std::size_t> cycle) const { return drops && cycle && window.holds(*cycle); }
  std::size_t source_of(std::uint64_t copy) const { return window.first + copy % window.size(); }

  // By how many cycles a recorded one moves, and how far a copy lies from its source.
  std::int64_t shift_of_original(std::size_t cycle) const {
    if (cycle < window.end) return 0;
    return drops ? -static_cast<std::int64_t>(window.size()) : static_cast<std::int64_t>(copies);
  }
  std::int64_t shift_of_copy(std::uint64_t copy) const {
    return static_cast<std::int64_t>(window.end + copy - source_of(copy));
  }
};

ExtendedTrace splice_cycles(const Trace& trace, const Cycles& cycles, const Splice& splice);

}  // namespace mpirewind
