// MPI is initialized and finalized once, and every call has returned by the time that MPI_Finalize does (MPI 4.1,
// sections 11.2.1, 11.2.2 and 11.6.2). The calls of its callbacks are listed before it.
#include <algorithm>
#include <map>

#include "replay/analysis/rules/checks.hpp"
#include "traces/first_calls.hpp"

namespace mpirewind {
namespace {

bool starts_or_ends_mpi(const Call& call) {
  const Action action = semantics(call.function).action;
  return action == Action::init || action == Action::finalize;
}

// The first call of a thread that had not returned when MPI_Finalize did.
EventRef first_late_call(const Trace& trace, ThreadId thread, EventRef finalize) {
  const Sequence& events = trace[thread].events;
  Position late = finalize.position + 1;
  if (thread != finalize.thread) {
    const Duration finalized = trace[finalize].timing.end();
    const auto is_late = [&](const Event& event) {
      return event.call.outcome == Outcome::unfinished || event.timing.end() > finalized;
    };
    for (late = events.size(); late > 0 && is_late(events.at(late - 1));) --late;
  }
  while (late < events.size() && events.call(late).function == Function::Other) ++late;
  return late < events.size() ? EventRef{thread, late} : EventRef();
}

bool opens_or_closes_session(const Call& call) {
  return call.outcome == Outcome::returned &&
         (call.function == Function::Session_init || call.function == Function::Session_finalize);
}

// Without MPI_Finalize the same is an exit from the middle of the job, which is diagnosed as such.
void check_sessions_of(const Trace& trace, ProcessId process, BrokenRules& broken) {
  if (!uses_sessions(trace) || trace[process].ending.fate != Fate::exited) return;
  std::vector<EventRef> events = calls_where(trace, process, opens_or_closes_session);
  std::ranges::stable_sort(events, {}, [&](EventRef event) { return trace[event].timing.start; });
  std::multimap<Handle, EventRef> open;
  for (const EventRef event : events) {
    const Call call = trace.call(event);
    if (call.function == Function::Session_init) {
      open.emplace(call.handle, event);
    } else if (const auto session = open.find(call.handle); session != open.end()) {
      open.erase(session);
    }
  }
  for (const auto& [session, opened] : open) broken.add(Rule::session_left_open, opened);
}

void check_life_cycle_of(const Trace& trace, ProcessId process, BrokenRules& broken) {
  std::vector<EventRef> events = calls_where(trace, process, starts_or_ends_mpi);
  if (trace[process].threads.size() > 1)
    std::ranges::stable_sort(events, {}, [&](EventRef event) { return trace[event].timing.start; });
  EventRef init;
  EventRef finalize;
  for (const EventRef event : events) {
    const Call call = trace.call(event);
    if (semantics(call.function).action == Action::init) {
      if (exists(init)) return broken.add(Rule::initialized_twice, event, init);
      if (call.outcome == Outcome::returned) init = event;
    } else {
      // A thread may try again where it failed.
      const bool retries = event.thread == finalize.thread && trace.call(finalize).outcome == Outcome::rejected;
      if (exists(finalize) && !retries) return broken.add(Rule::finalized_twice, event, finalize);
      finalize = event;
    }
  }
  if (!exists(finalize)) return;
  check_sessions_of(trace, process, broken);
  bool in_time = true;
  if (trace.call(finalize).outcome == Outcome::returned && !uses_sessions(trace)) {
    for (const ThreadId thread : trace[process].threads) {
      const EventRef late = first_late_call(trace, thread, finalize);
      if (exists(late)) broken.add(Rule::after_finalize, late, finalize);
      in_time &= !exists(late);
    }
  }
  if (in_time && exists(init) && init.thread != finalize.thread) broken.add(Rule::finalized_elsewhere, finalize, init);
}

}  // namespace

void check_life_cycle(const Trace& trace, BrokenRules& broken) {
  for (std::size_t process = 0; process < trace.processes.size(); ++process)
    check_life_cycle_of(trace, as<ProcessId>(process), broken);
}

}  // namespace mpirewind
