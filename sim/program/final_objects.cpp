#include "sim/program/final_objects.hpp"

#include <algorithm>
#include <vector>

#include "sim/program/objects.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {

void for_each_lasting_call(const Trace& trace, ProcessId process,
                           const std::function<void(EventRef, const Call&)>& visit) {
  // Chunks show neither the order of threads, nor the communicator that goes with a request that failed.
  if (trace[process].threads.size() > 1 || trace.census.unusual_outcomes)
    return for_each_call_of(trace, process, visit);
  const ThreadId thread = trace[process].threads.front();
  const Sequence& events = trace[thread].events;
  HandleTable<Position> last_made;  // the chunk, for each number of a nonblocking request
  events.visit_distinct([&](const Call& call, Position chunk) {
    if (semantics(call.function).form != Form::persistent) last_made.set(call.request, chunk);
  });
  std::vector<bool> matters(events.chunk_count());
  events.visit_distinct([&](const Call& call, Position chunk) {
    const Semantics& meaning = semantics(call.function);
    const auto is_last = [&](std::int64_t request) {
      const Position* made = last_made.find(as<Handle>(request));
      return made != nullptr && *made <= chunk;
    };
    if (raw(call.made) >= 0 || meaning.frees != Object::none || meaning.form == Form::persistent ||
        meaning.action == Action::matched_receive || is_last(raw(call.request)) ||
        (meaning.action == Action::complete && std::ranges::any_of(trace.lists[call.items], is_last))) {
      matters[chunk / chunk_capacity] = true;
    }
  });
  for (std::size_t chunk = 0; chunk < matters.size(); ++chunk) {
    const Position end = std::min<Position>((chunk + 1) * chunk_capacity, events.size());
    for (Position position = chunk * chunk_capacity; matters[chunk] && position < end; ++position)
      visit({thread, position}, events.call(position));
  }
}

}  // namespace mpirewind
