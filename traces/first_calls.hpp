#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// For each thread and statement, the first call for which test(thread, call) holds. Only the chunks that have such a
// call are read event by event.
template <typename Test>
std::vector<EventRef> first_calls_where(const Trace& trace, Test test) {
  std::vector<EventRef> found;
  for (std::size_t number = 0; number < trace.threads.size(); ++number) {
    const auto thread = as<ThreadId>(number);
    const Sequence& events = trace[thread].events;
    std::set<std::pair<Function, SiteId>> wanted;
    std::set<Position> chunks;
    events.visit_distinct([&](const Call& call, Position chunk) {
      if (test(thread, call) && wanted.emplace(call.function, call.site).second) chunks.insert(chunk);
    });
    for (const Position chunk : chunks) {
      for (Position position = chunk; position < std::min<Position>(chunk + chunk_capacity, events.size());
           ++position) {
        const Call& call = events.call(position);
        if (test(thread, call) && wanted.erase({call.function, call.site}) > 0) found.push_back({thread, position});
      }
    }
  }
  return found;
}

}  // namespace mpirewind
