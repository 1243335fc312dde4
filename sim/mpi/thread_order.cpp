#include "sim/mpi/thread_order.hpp"

#include <algorithm>

namespace mpirewind::mpi {
namespace {

// Collectives of one process on one communicator must be ordered by the program (MPI 3.1, section 12.4.3).
bool follows_a_siblings_collective(EventRef event, const State& state) {
  const Program& program = *state.program;
  if (semantics(program.call(event).function).pattern == Pattern::none) return false;
  const Handle comm = program.call(event).comm;
  const Duration start = program.timing(event).start;
  for (const ThreadId sibling : state.trace()[state[event.thread].process].threads) {
    if (sibling == event.thread) continue;
    for (EventRef next = state.cursor(sibling);
         next.position < program.length(sibling) && program.timing(next).start < start; ++next.position) {
      const Call& earlier = program.call(next);
      if (earlier.comm == comm && semantics(earlier.function).pattern != Pattern::none) return true;
    }
  }
  return false;
}

bool lacks_a_handle(const Call& call, ProcessId process, const Requests& requests, const State& state) {
  const auto is_missing = [&](std::int64_t request) {
    return request >= 0 && requests.find(process, as<Handle>(request)) == nullptr;
  };
  switch (semantics(call.function).action) {
    case Action::complete:
    case Action::inspect:
    case Action::start: return std::ranges::any_of(state.trace().lists[call.items], is_missing);
    case Action::matched_receive:
    case Action::cancel: return is_missing(raw(call.handle));
    default: return raw(call.comm) >= 0 && state.comms.membership(process, call.comm).comm == CommId::none;
  }
}

}  // namespace

ThreadOrder::ThreadOrder(const State& state) {
  const Trace& trace = state.trace();
  if (trace.threads.size() == trace.processes.size()) return;
  threads_.resize(trace.threads.size());
  going_on_.resize(trace.processes.size());
  for (const Process& process : trace.processes) {
    if (process.threads.size() == 1) continue;
    for (const ThreadId thread : process.threads) {
      threads_[index(thread)].has_siblings = true;
      update(thread, state);
    }
  }
}

bool ThreadOrder::may_enter(ThreadId thread, const State& state) const {
  const EventRef next = state.cursor(thread);
  if (threads_[index(thread)].overtakes || state.program->call(next).outcome == Outcome::empty) return true;
  return going_on_[index(state[thread].process)].begin()->first >= state.program->timing(next).start;
}

void ThreadOrder::update(ThreadId thread, const State& state) {
  const ThreadState& now = state[thread];
  const EventRef event = state.cursor(thread);
  Progress& progress = threads_[index(thread)];
  auto& going_on = going_on_[index(now.process)];
  progress.overtakes = false;
  going_on.erase({progress.time, thread});
  if (now.position == state.program->length(thread) || now.phase == Phase::off_trace) return;
  if (now.inside && state.program->call(event).outcome == Outcome::unfinished) return;
  const Timing timing = state.program->timing(event);
  progress.time = now.inside ? timing.end() : timing.start;
  going_on.emplace(progress.time, thread);
}

void ThreadOrder::wake_next(ProcessId process, State& state) const {
  const auto& going_on = going_on_[index(process)];
  for (const auto& [time, thread] : going_on) {
    if (time > going_on.begin()->first) return;
    state.wake_if(thread, Phase::awaiting_turn);
  }
}

bool ThreadOrder::overtake(ThreadId thread, const Requests& requests, State& state) {
  if (state[thread].phase != Phase::awaiting_turn) return false;
  const ProcessId process = state[thread].process;
  const EventRef next = state.cursor(thread);
  const Call call = state.program->call(next);
  const bool initialised = state[state.trace()[process].threads.front()].position > 0;
  if (!initialised || semantics(call.function).action == Action::finalize ||
      follows_a_siblings_collective(next, state) || lacks_a_handle(call, process, requests, state)) {
    return false;
  }
  state.anomalies.lower_fidelity(Fidelity::changed);
  threads_[index(thread)].overtakes = true;
  state.wake(thread);
  return true;
}

}  // namespace mpirewind::mpi
