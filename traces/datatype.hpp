#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// Consecutive elements of one predefined type in a type signature.
struct SignatureRun {
  std::string element;  // such as "MPI_INT"; synonyms have one spelling
  Bytes element_size;
  std::uint64_t count = 1;

  friend auto operator<=>(const SignatureRun&, const SignatureRun&) = default;
};

struct Datatype {
  std::string name;  // a predefined type's name, or else the function that made it
  Bytes size;
  std::int64_t lower_bound = 0;
  std::int64_t extent = 0;
  std::int64_t true_lower_bound = 0;
  std::int64_t true_extent = 0;
  // The type signature is this, repeated until it fills `size`. Empty if unknown, which matches any signature.
  std::vector<SignatureRun> signature;
  // The bytes that it covers, as Footprint::numbers(). Empty if they fill its true extent, or are not known.
  std::vector<std::int64_t> layout;

  friend auto operator<=>(const Datatype&, const Datatype&) = default;
};

}  // namespace mpirewind
