// What a process held of the operating system's resources when a call returned.
#pragma once

#include <cstdint>
#include <optional>

#include "traces/trace.hpp"

namespace mpirewind {

// The items of Call::usage, in the order that files store. One that was not measured is negative or missing.
// What the recorder itself holds is left out.
enum class Usage : std::uint8_t {
  descriptors,
  resident_bytes,
  private_bytes,    // those resident bytes that belong to no file and no shared segment
  allocated_bytes,  // of writable private mappings, whether or not they have been touched
};

inline std::optional<std::int64_t> usage_after(const Trace& trace, const Call& call, Usage item) {
  const List& sample = trace.lists[call.usage];
  return index(item) < sample.size() && sample[index(item)] >= 0 ? std::optional(sample[index(item)]) : std::nullopt;
}

}  // namespace mpirewind
