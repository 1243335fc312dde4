#include "traces/log/outcomes.hpp"

#include <unordered_map>

#include "traces/merged_events.hpp"

namespace mpirewind {

Outcomes::Outcomes(const Trace& trace, ProcessId process) {
  std::unordered_map<Handle, EventRef> started;
  for (MergedEvents events(trace, process); !events.done(); events.advance()) {
    const EventRef event = events.current();
    const Call& call = trace[event.thread].events.call(event.position);
    const Action action = semantics(call.function).action;
    if (raw(call.request) >= 0) started[call.request] = event;
    const List& requests = trace.lists[call.items];
    for (std::size_t at = 0; action == Action::start && at < requests.size(); ++at)
      started[as<Handle>(requests[at])] = event;
    if (action != Action::complete || call.results == ListId::none) continue;
    for (const Completion& done : trace.completions(call)) {
      if (done.position >= requests.size() || (!done.cancelled && done.status.source == Rank::none)) continue;
      const auto request = as<Handle>(requests[done.position]);
      outcomes_[{started[request], request}] = done;
    }
  }
}

Completion Outcomes::of(EventRef start, Handle request, const Status& otherwise) const {
  const auto found = outcomes_.find({start, request});
  return found != outcomes_.end() ? found->second : Completion{.status = otherwise};
}

}  // namespace mpirewind
