// A function that ends in `return MPI_Send(...)` jumps there, and leaves no frame. The call before the return address
// shows that there was one, and DWARF may list its jump.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mpirewind {

struct CallInstruction {
  enum class Kind : std::uint8_t { unknown, direct, indirect };
  static constexpr std::size_t size_max = 8;

  Kind kind = Kind::unknown;  // as is one through the global offset table
  std::int64_t distance = 0;  // of a direct one's target from its last byte
};

// The one with which these bytes end, for ELF's number of a machine.
CallInstruction call_ending(std::string_view code, unsigned machine);

// Whether a symbol is this function of MPI's, or a binding or a wrapper of it.
bool stands_for(std::string_view symbol, std::string_view mpi_function);

// Whether a source file could call it through a pointer from this line.
bool may_point_to(const std::string& file, std::uint64_t line, std::string_view mpi_function);

}  // namespace mpirewind
