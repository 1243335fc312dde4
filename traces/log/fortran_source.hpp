// gfortran 12 gives a call through `use mpi` no line of its own if all its arguments are plain variables: it seems to
// stand on the first or the last line of its procedure, or of a block around it. The source tells where it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mpirewind {

struct LostCall {
  std::string_view callee;  // such as "MPI_Wait"
  std::uint64_t procedure_line;
  std::uint64_t previous_line;           // of the last code before it that has one
  std::size_t like_calls_before;         // between that code and this call
  std::uint64_t last_line = UINT64_MAX;  // on which it can stand
};

enum class FortranLine : std::uint8_t { other, begins_block, ends_block, ends_procedure };

std::optional<std::uint64_t> find_fortran_call(const std::string& file, const LostCall& call);
FortranLine role_of_fortran_line(const std::string& file, std::uint64_t line);

}  // namespace mpirewind
