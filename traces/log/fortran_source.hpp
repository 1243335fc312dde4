// gfortran 12 gives a call through `use mpi` no line of its own if all its arguments are plain variables: it seems to
// stand on the first line of its procedure, or on the last. The source tells where it is.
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
  std::uint64_t previous_line;    // of the last code before it that has one
  std::size_t like_calls_before;  // between that code and this call
};

std::optional<std::uint64_t> find_fortran_call(const std::string& file, const LostCall& call);
bool ends_fortran_procedure(const std::string& file, std::uint64_t line);

}  // namespace mpirewind
