// Searches for rare calls. Only the chunks that have such a call are read event by event.
#pragma once

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// Adds the calls that pass `is_wanted`, from the chunks in which a call passes `may_be_wanted`.
void add_calls_where(const Trace& trace, ThreadId thread, auto may_be_wanted, auto is_wanted,
                     std::vector<EventRef>& found) {
  const Sequence& events = trace[thread].events;
  std::set<Position> chunks;
  events.visit_distinct([&](const Call& call, Position chunk) {
    if (may_be_wanted(call)) chunks.insert(chunk);
  });
  for (const Position chunk : chunks) {
    for (Position at = chunk; at < std::min<Position>(chunk + chunk_capacity, events.size()); ++at) {
      if (is_wanted(events.call(at))) found.push_back({thread, at});
    }
  }
}

// The calls of a process that pass the test, thread by thread.
std::vector<EventRef> calls_where(const Trace& trace, ProcessId process, auto test) {
  std::vector<EventRef> found;
  for (const ThreadId thread : trace[process].threads) add_calls_where(trace, thread, test, test, found);
  return found;
}

// For each thread and statement, the first call for which test(thread, call) holds.
std::vector<EventRef> first_calls_where(const Trace& trace, auto test) {
  std::vector<EventRef> found;
  for (std::size_t number = 0; number < trace.threads.size(); ++number) {
    const auto thread = as<ThreadId>(number);
    std::set<std::pair<Function, SiteId>> wanted;
    const auto is_new = [&](const Call& call) {
      return test(thread, call) && wanted.emplace(call.function, call.site).second;
    };
    const auto is_first = [&](const Call& call) {
      return test(thread, call) && wanted.erase({call.function, call.site}) > 0;
    };
    add_calls_where(trace, thread, is_new, is_first, found);
  }
  return found;
}

}  // namespace mpirewind
