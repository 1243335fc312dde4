#include "traces/log/machine_calls.hpp"

#include <elf.h>

#include <cstring>

namespace mpirewind {

CallInstruction call_ending(std::string_view code, unsigned machine) {
  using enum CallInstruction::Kind;
  if (code.size() < CallInstruction::size_max) return {};
  std::int32_t last = 0;
  std::memcpy(&last, &code[code.size() - sizeof last], sizeof last);
  code.remove_suffix(sizeof last);
  if (machine == EM_X86_64) {
    const auto kind = code.ends_with('\xe8') ? direct : code.ends_with("\xff\x15") ? through_variable : indirect;
    return {kind, std::int64_t{last} + 1};
  }
  if (machine != EM_AARCH64) return {};
  const auto bits = static_cast<std::uint32_t>(last);
  if (bits >> 26U != 0b100101) return {indirect};
  return {direct, std::int64_t{static_cast<std::int32_t>(bits << 6U)} / 16 - 3};
}

}  // namespace mpirewind
