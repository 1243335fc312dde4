// Which windows of a process lie over the same memory. Each is known by that process's call that made it.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

class OverlappingWindows {
 public:
  struct Overlap {
    EventRef window;
    std::int64_t shift = 0;  // to add to a byte's place, for its place in that window
  };

  // For each call that makes or frees a window, in the order of its process.
  void follow(const Trace& trace, EventRef event, const Call& call);
  // Once all its members have freed it.
  void forget(EventRef window);
  std::span<const Overlap> of(EventRef window) const;

 private:
  std::map<ProcessId, std::vector<std::pair<Handle, EventRef>>> live_;  // oldest first
  std::map<EventRef, std::vector<Overlap>> overlaps_;
};

}  // namespace mpirewind
