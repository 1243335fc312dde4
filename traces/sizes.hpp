// The type and size of one half of a call. `member` picks from the lists of a v or w collective.
#pragma once

#include <cstdint>

#include "traces/trace.hpp"

namespace mpirewind {

inline TypeId type_of(const Trace& trace, const Side& side, std::size_t member = 0) {
  if (side.types == ListId::none) return side.type;
  const List& types = trace.lists[side.types];
  return member < types.size() ? as<TypeId>(types[member]) : side.type;
}

inline Bytes size_of(const Trace& trace, const Side& side, std::size_t member = 0) {
  std::int64_t count = side.count;
  if (side.counts != ListId::none)
    count = member < trace.lists[side.counts].size() ? trace.lists[side.counts][member] : 0;
  return count > 0 ? trace.types[type_of(trace, side, member)].size * static_cast<std::uint64_t>(count) : Bytes{};
}

}  // namespace mpirewind
