#include "traces/log/tail_calls.hpp"

#include <elf.h>

#include <cstring>

#include "traces/error.hpp"
#include "traces/log/source_statements.hpp"
#include "traces/text.hpp"

namespace mpirewind {

CallInstruction call_ending(std::string_view code, unsigned machine) {
  using enum CallInstruction::Kind;
  if (code.size() < CallInstruction::size_max) return {};
  std::int32_t last = 0;
  std::memcpy(&last, &code[code.size() - sizeof last], sizeof last);
  code.remove_suffix(sizeof last);
  if (machine == EM_X86_64) {
    if (code.ends_with('\xe8')) return {direct, std::int64_t{last} + 1};
    return {code.ends_with("\xff\x15") ? unknown : indirect};
  }
  if (machine != EM_AARCH64) return {};
  const auto bits = static_cast<std::uint32_t>(last);
  if (bits >> 26U != 0b100101) return {indirect};
  return {direct, std::int64_t{static_cast<std::int32_t>(bits << 6U)} / 16 - 3};
}

bool stands_for(std::string_view symbol, std::string_view mpi_function) {
  return lower_case(symbol).find(lower_case(mpi_function)) != std::string::npos;
}

// A compiler may keep the address in a register for a call that the source spells out.
bool may_point_to(const std::string& file, std::uint64_t line, std::string_view mpi_function) {
  try {
    for (const auto& [tokens, lines, parent, end] : statements_in_source(read_text_file(file), language_of(file))) {
      for (std::size_t at = 0; at < tokens.size(); ++at) {
        const bool is_called = at + 1 < tokens.size() && tokens[at + 1] == "(";
        if (stands_for(tokens[at], mpi_function) && (!is_called || lines.holds(static_cast<std::uint32_t>(line))))
          return true;
      }
    }
    return false;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace mpirewind
