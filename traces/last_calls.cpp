#include "traces/last_calls.hpp"

#include <algorithm>
#include <chrono>

namespace mpirewind {
namespace {

// A process that was quiet for longer after a refusal has outlived it.
constexpr Duration time_to_abort = std::chrono::milliseconds(1500);

// A process that has closed its last session may open another, for as long as it lives.
bool leaves_mpi_for_good(const Trace& trace, ThreadId thread, const Call& last) {
  return ends_mpi(last) && (last.function == Function::Finalize || last.outcome == Outcome::unfinished ||
                            trace[trace[thread].process].ending.fate == Fate::exited);
}

}  // namespace

std::optional<EventRef> last_event(const Trace& trace, ThreadId thread) {
  const Position length = trace[thread].events.size();
  return length == 0 ? std::nullopt : std::optional<EventRef>({thread, length - 1});
}

std::optional<EventRef> finalize_of(const Trace& trace, ProcessId process) {
  for (const ThreadId thread : trace[process].threads) {
    const std::optional<EventRef> last = last_event(trace, thread);
    if (last && leaves_mpi_for_good(trace, thread, trace[thread].events.call(last->position))) return last;
  }
  return std::nullopt;
}

std::optional<EventRef> fatal_call(const Trace& trace, ProcessId process) {
  std::optional<EventRef> fatal;
  for (const ThreadId thread : trace[process].threads) {
    const std::optional<EventRef> last = last_event(trace, thread);
    if (!last) continue;
    const Call& call = trace[thread].events.call(last->position);
    if (semantics(call.function).action == Action::abort) return last;
    if (call.outcome == Outcome::rejected || (call.outcome == Outcome::unfinished && !fatal)) fatal = last;
  }
  return fatal;
}

Position start_of_failed_polls(const Trace& trace, EventRef event) {
  const Sequence& events = trace[event.thread].events;
  while (event.position > 0 && events.call(event.position - 1).outcome == Outcome::empty) --event.position;
  return event.position;
}

bool polls_window(const Trace& trace, ThreadId thread) {
  const Sequence& events = trace[thread].events;
  for (Position end = events.size(); end > 0 && events.call(end - 1).outcome == Outcome::empty; --end) {
    if (can_poll_window(semantics(events.call(end - 1).function))) return true;
  }
  return false;
}

bool may_be_in_counted_loop(const Trace& trace) {
  return std::ranges::any_of(trace.processes,
                             [](const Process& process) { return process.ending.window_loop == LoopExit::unknown; });
}

bool has_crashed(const Trace& trace, ProcessId process) {
  const Fate fate = trace[process].ending.fate;
  const std::optional<EventRef> fatal = fatal_call(trace, process);
  if (fate == Fate::signalled || fate == Fate::vanished) return true;
  if (fate == Fate::exited) return !finalize_of(trace, process) || fatal;
  // The launcher may end a process before its own abort does.
  return fatal && (semantics(trace.call(*fatal).function).action == Action::abort ||
                   (trace.call(*fatal).outcome == Outcome::rejected && trace[process].ending.quiet < time_to_abort &&
                    trace.launcher_status.value_or(0) != 0));
}

bool survived_refusal(const Trace& trace, EventRef event) {
  return trace.call(event).outcome == Outcome::rejected && !has_crashed(trace, trace[event.thread].process);
}

bool lacks_calls(const Trace& trace) {
  return std::ranges::any_of(trace.gaps, [&](const Gap& gap) {
    return gap.hole || (gap.process != ProcessId::none && trace[gap.process].ending.fate != Fate::unknown);
  });
}

bool lacks_start(const Trace& trace, EventRef event, const Call& call) {
  const Sequence& events = trace[event.thread].events;
  return call.outcome == Outcome::unfinished && event.position > 0 &&
         events.timing(event.position - 1).end() == events.timing(event.position).start;
}

bool is_cut_short(const Trace& trace, ThreadId thread) {
  const Sequence& events = trace[thread].events;
  if (events.empty()) return false;
  const Call& last = events.call(events.size() - 1);
  if (leaves_mpi_for_good(trace, thread, last)) return false;
  return last.outcome != Outcome::returned || semantics(last.function).action == Action::abort ||
         trace[trace[thread].process].ending.fate != Fate::exited;
}

bool may_have_other_callers(const Trace& trace, const Process& process) {
  constexpr std::int64_t thread_multiple = 3;
  const Sequence& events = trace[process.threads.front()].events;
  if (events.empty()) return true;
  const Call& first = events.call(0);
  return process.threads.size() > 1 || (first.function != Function::Init && first.outcome != Outcome::unfinished &&
                                        (first.function != Function::Init_thread || first.value == thread_multiple));
}

}  // namespace mpirewind
