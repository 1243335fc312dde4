// Hangs in which no call is missing: a call that could return does not.
#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/recorded_run.hpp"
#include "sim/mpi/waits.hpp"
#include "traces/census.hpp"
#include "traces/first_calls.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

using Need = std::optional<HiddenNeed>;
using What = HiddenNeed::What;

// The largest message that this call's process had finished exchanging with the same peer.
std::optional<Bytes> largest_before(const Program& program, EventRef stuck) {
  const Call call = program.call(stuck);
  const bool sends = call.send.peer != Rank::none;
  std::optional<Bytes> largest;
  for (EventRef event{stuck.thread, 0}; event.position < stuck.position && sends; ++event.position) {
    const Call& earlier = program.call(event);
    const bool alike = earlier.comm == call.comm && earlier.send.peer == call.send.peer &&
                       semantics(earlier.function).form == Form::blocking;
    if (alike) largest = std::max(largest.value_or(Bytes{}), program.recorded_size(earlier.send));
  }
  return largest;
}

// The model has all the rules of messages, and of collectives that run none of the program's code.
Need hidden_need_of(const Trace& trace, EventRef event) {
  const Call call = trace.call(event);
  const Semantics& meaning = semantics(call.function);
  const auto concerns = [&](Object object) {
    return object_called_on(call.function) == object || meaning.makes == object;
  };
  if (call.reduction == Reduction::user) return HiddenNeed{What::own_reduction, event};
  if (concerns(Object::window)) return HiddenNeed{What::window, event};
  if (concerns(Object::file)) return HiddenNeed{What::file_system, event};
  using enum Action;
  constexpr std::array modelled{send,         receive,   send_receive,  probe,      matched_probe, matched_receive,
                                complete,     inspect,   detach_buffer, collective, derive_comm,   group_comm,
                                bridge_comms, merge_comm};
  if (std::ranges::count(modelled, meaning.action) == 0) return HiddenNeed{What::launcher, event};
  const bool has_callbacks =
      meaning.frees != Object::none || name_of(call.function).find("dup") != std::string_view::npos;
  return has_callbacks ? Need({What::callbacks, event}) : std::nullopt;
}

// A run of failed polls shows when its last attempt was made, and not when that of each poll was.
bool may_have_given_up_poll(const Machine& machine, ThreadId thread) {
  const Program& program = machine.program();
  const auto polls = [&](Position at) { return semantics(program.call({thread, at}).function).form == Form::poll; };
  const Position last = program.length(thread) - 1;
  if (!polls(last)) return false;
  const Position first = start_of_failed_polls(program.trace(), {thread, last});
  if (first < last && !std::ranges::all_of(wait_of(machine, thread).alternatives, &std::vector<Operation>::empty))
    return true;
  const Timing run = program.timing({thread, last});
  if (first == 0 || run.duration == Duration{}) return false;
  const Duration polled_for = run.end() - program.timing({thread, first - 1}).end();
  return polled_for < program.trace()[program.process_of(thread)].ending.quiet / 2;
}

Need hidden_need_of(const Machine& machine, ThreadId thread) {
  const Program& program = machine.program();
  const std::optional<EventRef> stuck = latest_call(machine, thread);
  if (!stuck) return HiddenNeed{What::no_call, {}, program.process_of(thread)};
  if (const Need need = hidden_need_of(program.trace(), *stuck)) return need;
  if (may_have_given_up_poll(machine, thread)) return HiddenNeed{What::given_up_poll, {}, program.process_of(thread)};
  for (const OperationId id : machine.awaited(thread)) {
    const Operation& operation = machine[id];
    const EventRef cancel = program.outcome(operation.origin, operation.part).cancel;
    if (exists(cancel) && operation.role == Role::send) return HiddenNeed{What::cancelled_send, cancel};
    const bool was_started = semantics(program.call(operation.origin).function).action == Action::start;
    if (const Need need = was_started ? std::nullopt : hidden_need_of(program.trace(), operation.origin)) return need;
  }
  return std::nullopt;
}

// After any of these, the machine's matches need not be the library's.
Need doubt_about_matches(const Machine& machine, const std::vector<ThreadId>& stuck) {
  const Program& program = machine.program();
  const Trace& trace = program.trace();
  if (!knows_every_call(machine))
    return HiddenNeed{has_unmodelled_calls(trace) ? What::unmodelled_calls : What::missing_calls};
  for (const ThreadId thread : stuck) {
    const ProcessId process = program.process_of(thread);
    if (trace[process].threads.size() > 1) return HiddenNeed{What::threads, {}, process};
    if (machine.matching().has_unsure_cancel(process)) return HiddenNeed{What::cancelled_receive, {}, process};
  }
  const auto failed =
      first_calls_where(trace, [](ThreadId /*thread*/, const Call& call) { return call.outcome == Outcome::rejected; });
  return failed.empty() ? std::nullopt : Need({What::failed_call, failed.front()});
}

}  // namespace

void explain_stuck_calls(Diagnosis& stall, StuckCalls cause, const Machine& machine,
                         const std::vector<ThreadId>& stuck) {
  const Program& program = machine.program();
  if (std::ranges::all_of(stuck, [&](ThreadId thread) { return polls_window(program.trace(), thread); }))
    cause.hidden = HiddenNeed{What::polled_value};
  for (auto thread = stuck.begin(); thread != stuck.end() && !cause.hidden; ++thread)
    cause.hidden = hidden_need_of(machine, *thread);
  if (!cause.hidden) cause.hidden = doubt_about_matches(machine, stuck);
  for (auto thread = stuck.begin(); thread != stuck.end() && !cause.hidden && !cause.finished; ++thread) {
    const EventRef event = latest_call(machine, *thread).value();
    cause.stuck = program.recorded_size(program.call(event).send);
    if (const auto largest = largest_before(program, event); largest && *largest < cause.stuck)
      cause.finished = largest;
  }
  stall.blame = cause.hidden ? Blame::unknown : Blame::library;
  stall.cause = std::move(cause);
}

}  // namespace mpirewind
