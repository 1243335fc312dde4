// Where in a buffer or a window the data of a call lies.
#pragma once

#include <optional>
#include <span>

#include "traces/footprint.hpp"
#include "traces/sizes.hpp"

namespace mpirewind {

// Of `count` elements, the first of which lies at 0.
inline Footprint footprint_of(const Datatype& type, std::int64_t count) {
  if (count <= 0) return {};
  if (!type.layout.empty()) return Footprint::from_numbers(type.layout).repeated(count, type.extent);
  if (type.size == Bytes{} || static_cast<std::uint64_t>(type.true_extent) != type.size.count)
    return type.size == Bytes{} ? Footprint() : Footprint::unknown();
  return Footprint(type.true_lower_bound, type.true_extent).repeated(count, type.extent);
}

// Of one half of a v or w collective: one for each of its counts, or none if they are not known.
inline std::span<const std::int64_t> displacements_of(const Trace& trace, const Call& call, Side Call::*half) {
  const std::span<const std::int64_t> all = trace.lists[call.displacements];
  const std::size_t sent = trace.lists[call.send.counts].size();
  if (all.size() != sent + trace.lists[call.receive.counts].size()) return {};
  return half == &Call::send ? all.first(sent) : all.subspan(sent);
}

// The bytes that one of those stands for.
inline std::int64_t displacement_unit(const Trace& trace, const Side& side) {
  return side.types != ListId::none ? 1 : trace.types[side.type].extent;
}

struct WindowMemory {
  std::optional<std::int64_t> size;  // nothing for a dynamic window
  std::int64_t unit = 1;
};

// What the call that made a window gave it, if that is known.
inline std::optional<WindowMemory> window_memory_of(const Trace& trace, const Call& maker) {
  if (maker.function == Function::Win_create_dynamic) return WindowMemory{};
  const List& given = trace.lists[maker.displacements];
  return given.size() >= 2 ? std::optional(WindowMemory{given[0], given[1]}) : std::nullopt;
}

// A window that the process still had when it made another over some of the same bytes.
struct WindowOverlap {
  std::int64_t age = 0;     // 1 for the newest that it had, and so on; 0 if that is not known
  std::int64_t owner = -1;  // of the part, if it is another rank's of a shared window
  std::int64_t offset = 0;  // of the new window's start from its start
};

inline std::vector<WindowOverlap> overlaps_of_window(const Trace& trace, const Call& maker) {
  const List& given = trace.lists[maker.displacements];
  std::vector<WindowOverlap> overlaps;
  for (std::size_t at = 2; at + 2 < given.size(); at += 3) {
    if (std::abs(static_cast<double>(given[at + 2])) < Footprint::address_max)
      overlaps.push_back({given[at], given[at + 1], given[at + 2]});
  }
  return overlaps;
}

// The bytes of its target's window that a one-sided call reaches.
inline Footprint target_footprint(const Trace& trace, const Call& access, const WindowMemory& target) {
  if (access.displacement == no_displacement) return Footprint::unknown();
  const Side& side = access.receive.type != TypeId::none ? access.receive : access.send;
  return footprint_of(trace.types[side.type], side.count).shifted(access.displacement, target.unit);
}

}  // namespace mpirewind
