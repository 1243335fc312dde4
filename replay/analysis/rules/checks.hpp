// The families of rules. Those that one process keeps or breaks by itself are read from its own calls, since the
// Machine may stop short of some. A record may end anywhere, so nothing counts as left undone before the call by which
// it was due.
#pragma once

#include <vector>

#include "replay/analysis/rules/broken_rule.hpp"

namespace mpirewind {

void check_epochs(const Trace& trace, BrokenRules& broken);
// For a trace in which each process keeps its own epochs in order.
void check_window_assertions(const Trace& trace, BrokenRules& broken);
void check_requests(const Trace& trace, BrokenRules& broken);
void check_split_collectives(const Trace& trace, BrokenRules& broken);
void check_life_cycle(const Trace& trace, BrokenRules& broken);

// Two threads of a process made collective calls on one communicator, window or file, one after the other. Whether
// the program keeps them in that order is not in the trace.
struct SharedCommunicator {
  EventRef earlier;
  EventRef later;
};

std::vector<SharedCommunicator> check_threads(const Trace& trace, BrokenRules& broken);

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
