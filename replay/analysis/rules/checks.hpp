// The families of rules. Those that one process keeps or breaks by itself are read from its own calls, since the
// Machine may stop short of some. A record may end anywhere, so nothing counts as left undone before the call by which
// it was due.
#pragma once

#include <vector>

#include "replay/analysis/recorded_run.hpp"
#include "replay/analysis/rules/broken_rule.hpp"
#include "replay/diagnosis/causes.hpp"

namespace mpirewind {

void check_epochs(const Trace& trace, BrokenRules& broken);
void check_requests(const Trace& trace, BrokenRules& broken);
void check_split_collectives(const Trace& trace, BrokenRules& broken);
void check_life_cycle(const Trace& trace, BrokenRules& broken);

// Also gives the first time that two threads take turns on each communicator.
std::vector<ThreadsTakeTurns> check_threads(const Trace& trace, BrokenRules& broken);

// What one process asserts about the calls of others on a window. Only the Machine knows which handles name one window.
class WindowRules : public Observer {
 public:
  // For a trace in which each process keeps its own epochs in order.
  virtual void check(RecordedRun& recorded, BrokenRules& broken) const = 0;
};
// Null if the trace could break none of these.
std::unique_ptr<WindowRules> observe_windows(const Trace& trace, RecordedRun& recorded);

// A session outlives MPI_Finalize, and has a thread level of its own that the trace does not hold.
inline bool uses_sessions(const Trace& trace) { return trace.census.functions[index(Function::Session_init)]; }

// The recorder times a call that is always quick only as it returns. Until then it has the previous call's end as its
// start, which says nothing about its place among the calls of other threads.
inline bool lacks_start(const Trace& trace, EventRef event, const Call& call) {
  const Sequence& events = trace[event.thread].events;
  return call.outcome == Outcome::unfinished && event.position > 0 &&
         events.timing(event.position - 1).end() == events.timing(event.position).start;
}

}  // namespace mpirewind
