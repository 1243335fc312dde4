// Type matching (MPI 3.1, sections 3.3.1 and 4.1.11): what is sent must have the type signature of the start of what
// receives it. Layouts and the names of derived types do not matter.
#pragma once

#include <cstdint>
#include <string>

#include "traces/datatype.hpp"

namespace mpirewind {

enum class TypeFit : std::uint8_t {
  exact,
  // Erroneous by the standard, but the bytes mean the same on one machine: MPI_BYTE, or MPI_LONG for MPI_INT64_T.
  loose,
  wrong,
};

struct SignatureComparison {
  TypeFit fit = TypeFit::exact;
  std::string sent;  // the first elements that differ
  std::string expected;
  Bytes offset;
};

// Compares the first `length` bytes of two endless repetitions of these types.
SignatureComparison compare_signatures(const Datatype& sent, const Datatype& expected, Bytes length);

}  // namespace mpirewind
