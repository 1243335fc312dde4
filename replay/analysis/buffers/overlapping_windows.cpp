#include "replay/analysis/buffers/overlapping_windows.hpp"

#include <algorithm>

#include "traces/displacements.hpp"

namespace mpirewind {

void OverlappingWindows::follow(const Trace& trace, EventRef event, const Call& call) {
  if (call.outcome != Outcome::returned) return;
  auto& live = live_[trace[event.thread].process];
  if (semantics(call.function).makes == Object::window) {
    for (const auto& [age, offset] : overlaps_of_window(trace, call)) {
      if (age < 1 || age > std::ssize(live)) continue;
      const EventRef earlier = live.end()[-age].second;
      overlaps_[event].push_back({earlier, offset});
      overlaps_[earlier].push_back({event, -offset});
    }
    live.emplace_back(call.made, event);
    return;
  }
  std::erase_if(live, [&](const auto& window) { return window.first == call.comm; });
}

void OverlappingWindows::forget(EventRef window) {
  for (const Overlap& overlap : of(window))
    std::erase_if(overlaps_[overlap.window], [&](const Overlap& one) { return one.window == window; });
  overlaps_.erase(window);
}

std::span<const OverlappingWindows::Overlap> OverlappingWindows::of(EventRef window) const {
  const auto found = overlaps_.find(window);
  return found == overlaps_.end() ? std::span<const Overlap>() : found->second;
}

}  // namespace mpirewind
