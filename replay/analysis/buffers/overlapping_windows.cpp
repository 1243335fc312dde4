#include "replay/analysis/buffers/overlapping_windows.hpp"

#include <algorithm>

#include "traces/displacements.hpp"

namespace mpirewind {

void OverlappingWindows::follow(const Trace& trace, EventRef event, const Call& call) {
  if (call.outcome != Outcome::returned) return;
  auto& live = live_[trace[event.thread].process];
  if (semantics(call.function).makes == Object::window) {
    for (const auto& [age, owner, offset] : overlaps_of_window(trace, call)) {
      if (age == 0 && !exists(unplaced_)) unplaced_ = event;
      if (age < 1 || age > std::ssize(live)) continue;
      EventRef part = live.end()[-age].second;
      const auto shared = shared_.find(part);
      if (owner >= 0 && (shared == shared_.end() || owner >= std::ssize(*shared->second))) continue;
      if (owner >= 0) part = (*shared->second)[static_cast<std::size_t>(owner)];
      // Other processes may have laid windows over it too.
      const std::span<const Overlap> others = shared == shared_.end() ? std::span<const Overlap>() : of(part);
      for (const Overlap& other : others) link(event, {other.window, offset + other.shift});
      link(event, {part, offset});
    }
    live.emplace_back(call.made, event);
    return;
  }
  std::erase_if(live, [&](const auto& window) { return window.first == call.comm; });
}

void OverlappingWindows::link(EventRef window, Overlap overlap) {
  if (overlap.window == window || std::ranges::count(of(window), overlap.window, &Overlap::window) > 0) return;
  overlaps_[window].push_back(overlap);
  overlaps_[overlap.window].push_back({window, -overlap.shift});
}

void OverlappingWindows::note_shared(const std::shared_ptr<const std::vector<EventRef>>& makers) {
  for (const EventRef maker : *makers) shared_[maker] = makers;
}

void OverlappingWindows::forget(EventRef window) {
  shared_.erase(window);
  for (const Overlap& overlap : of(window))
    std::erase_if(overlaps_[overlap.window], [&](const Overlap& one) { return one.window == window; });
  overlaps_.erase(window);
}

std::span<const OverlappingWindows::Overlap> OverlappingWindows::of(EventRef window) const {
  const auto found = overlaps_.find(window);
  return found == overlaps_.end() ? std::span<const Overlap>() : found->second;
}

}  // namespace mpirewind
