// The datatypes of formats that name a type and do not describe it. Sizes are those of 64-bit Linux.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "traces/datatype.hpp"

namespace mpirewind {

// Takes "MPI_INT" or "int", in any letter case.
std::optional<Datatype> predefined_type(std::string_view name);
std::vector<std::string_view> predefined_type_names();

// Bytes of unknown type, which match any signature.
Datatype untyped_bytes();

// The count of untyped bytes in a receive buffer whose size the trace does not give.
inline constexpr std::int64_t unknown_room = INT32_MAX;

}  // namespace mpirewind
