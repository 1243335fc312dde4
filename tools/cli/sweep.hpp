// Replays one trace at several values of one option, and finds each value at which the verdict turns.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "replay/diagnosis/assessment.hpp"
#include "replay/tasks/request.hpp"

namespace mpirewind {

enum class Axis : std::uint8_t { size, scale, eager_limit, ranks_per_node, cycles, library, fabric };

inline constexpr auto axis_names = std::to_array<std::string_view>(
    {"size", "scale-messages", "eager-limit", "ranks-per-node", "cycles", "library", "fabric"});

struct SweptValue {
  std::string name;  // of a library or a fabric
  // Of any other axis. A scale is taken as the size that it gives the largest message, so that a step of one changes no
  // message by more than a byte.
  std::uint64_t number = 0;
  double scale = 1;
  Assessment assessment;
  bool turns = false;  // the value before it is one less, and has another verdict
};

struct SweepResult {
  Axis axis = Axis::size;
  std::vector<SweptValue> values;  // those asked for, and both sides of each turn
};

// `vary` is AXIS, AXIS=A,B,C or AXIS=LOW..HIGH.
SweepResult sweep(const Program& program, std::string_view vary, const WhatIf& others);

}  // namespace mpirewind
