// How to get from a frame to its caller's, as a binary's .eh_frame says (DWARF 5, section 6.4; LSB 5.0, section 10.6).
// libgcc reads these tables only for the calling thread, and faults on a stack that changes meanwhile.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "traces/recorder/stacks/snapshot.hpp"

namespace mpirewind::recorder {

// A value is a base plus an offset, or the word that lies there.
struct ValueRule {
  static constexpr std::size_t canonical_frame_address = std::tuple_size_v<Registers>;
  static constexpr std::size_t undefined = canonical_frame_address + 1;

  std::size_t base = undefined;  // a register, or one of those two
  std::int64_t offset = 0;
  bool loads = false;
};

struct FrameRules {
  Word function = 0;  // where it starts
  bool is_signal_frame = false;
  ValueRule frame_address;
  std::array<ValueRule, std::tuple_size_v<Registers>> callers;  // for each of the caller's registers
};

// `frame_index` is the .eh_frame_hdr of the binary that holds the instruction.
std::optional<FrameRules> frame_rules_at(Word instruction, Word frame_index, Memory& memory);

}  // namespace mpirewind::recorder
