// Where a loop can keep a count without a heap: in its thread's registers and stack, and in the executable's static
// data. If none of that changes from one round to another, the loop does not count its rounds.
#pragma once

#include <cstdint>
#include <optional>

namespace mpirewind::recorder {

enum class Callers : std::uint8_t { all, from_executable };

// For the callers of the wrapper that has this frame. Nothing if they are too large to read in a millisecond, or the
// processor is not known.
std::optional<std::uint32_t> digest_of_variables(const void* frame, Callers callers);

}  // namespace mpirewind::recorder
