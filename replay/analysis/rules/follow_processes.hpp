#pragma once

#include "replay/analysis/rules/checks.hpp"
#include "sim/program/objects.hpp"

namespace mpirewind {

// Shows the calls of one process, but for failed polls, to a State: state.follow(event, call). Once the process is
// through with MPI, state.finish(event) gets the call that says so.
template <typename State>
void follow_process(const Trace& trace, ProcessId process, State state) {
  const bool threaded = trace[process].threads.size() > 1;
  std::int64_t initialized = 0;  // the World Model and the sessions that are open
  bool lost = false;             // a call of which only the name is known may have done anything
  EventRef last_finalize;
  // The call is copied because the state reads others, which may move it.
  for_each_call_of(trace, process, [&](EventRef event, const Call call) {
    lost |= call.function == Function::Other;
    if (lost || call.outcome == Outcome::empty || (threaded && lacks_start(trace, event, call))) return;
    const Action action = semantics(call.function).action;
    if (action == Action::init || call.function == Function::Session_init) ++initialized;
    if (action != Action::finalize && call.function != Function::Session_finalize) return state.follow(event, call);
    --initialized;
    last_finalize = event;
    if (uses_sessions(trace)) return;
    state.finish(event);
    lost = true;
  });
  // The trace does not say which session an object belongs to, nor whether another will be opened.
  const bool left_mpi = initialized <= 0 && trace[process].ending.fate == Fate::exited && exists(last_finalize);
  if (left_mpi && !lost) state.finish(last_finalize);
}

template <typename State>
void follow_processes(const Trace& trace, BrokenRules& broken) {
  for (std::size_t process = 0; process < trace.processes.size(); ++process)
    follow_process(trace, as<ProcessId>(process), State(trace, broken));
}

}  // namespace mpirewind
