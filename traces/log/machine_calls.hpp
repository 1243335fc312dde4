// The instruction that made a call, read backwards from its end.
#pragma once

#include <cstdint>
#include <string_view>

namespace mpirewind {

struct CallInstruction {
  enum class Kind : std::uint8_t { unknown, direct, through_variable, indirect };
  static constexpr std::size_t size_max = 8;

  Kind kind = Kind::unknown;
  std::int64_t distance = 0;  // of the target or the variable from its last byte
};

// The one with which these bytes end, for ELF's number of a machine.
CallInstruction call_ending(std::string_view code, unsigned machine);

}  // namespace mpirewind
