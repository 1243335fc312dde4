// Which windows lie over the same memory. A process's part of one is known by its call that made it.
#pragma once

#include <map>
#include <memory>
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
  // The calls of all members, by rank, that have made a shared window.
  void note_shared(const std::shared_ptr<const std::vector<EventRef>>& makers);
  // Once all its members have freed it.
  void forget(EventRef window);
  std::span<const Overlap> of(EventRef window) const;
  // The first that lies over another which the trace does not name.
  EventRef unplaced() const { return unplaced_; }

 private:
  void link(EventRef window, Overlap overlap);

  std::map<EventRef, std::shared_ptr<const std::vector<EventRef>>> shared_;
  std::map<ProcessId, std::vector<std::pair<Handle, EventRef>>> live_;  // oldest first
  std::map<EventRef, std::vector<Overlap>> overlaps_;
  EventRef unplaced_;
};

}  // namespace mpirewind
