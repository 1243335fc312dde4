#include "replay/analysis/hangs/stalls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "traces/census.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

using Reason = std::optional<std::string>;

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
Reason hidden_needs_of(const Trace& trace, EventRef event) {
  const Call call = trace[event].call;
  const Semantics& meaning = semantics(call.function);
  const std::string name(name_of(call.function));
  if (call.reduction == Reduction::user) return name + " runs a reduction of the program's own";
  if (object_called_on(call.function) == Object::window || meaning.makes == Object::window)
    return name + " also depends on memory and on accesses that the trace does not show";
  if (object_called_on(call.function) == Object::file || meaning.makes == Object::file)
    return name + " also waits for the file system";
  using enum Action;
  constexpr std::array modelled{send,         receive,   send_receive,  probe,      matched_probe, matched_receive,
                                complete,     inspect,   detach_buffer, collective, derive_comm,   group_comm,
                                bridge_comms, merge_comm};
  if (std::ranges::count(modelled, meaning.action) == 0)
    return name + " also waits for things that the trace does not show, such as the launcher";
  const bool has_callbacks = meaning.frees != Object::none || name.find("dup") != std::string::npos;
  if (has_callbacks) return name + " runs the callbacks of attributes, which are the program's own";
  return std::nullopt;
}

Reason hidden_needs_of(const Machine& machine, ThreadId thread) {
  const Program& program = machine.program();
  const Trace& trace = program.trace();
  const std::optional<EventRef> stuck = latest_call(machine, thread);
  if (!stuck) return who(trace, program.process_of(thread)) + " made no call";
  if (Reason reason = hidden_needs_of(trace, *stuck)) return reason;
  for (const OperationId id : machine.awaited(thread)) {
    const Operation& operation = machine[id];
    const EventRef cancel = program.resolution(operation.origin, operation.part).cancel;
    if (cancel.thread != ThreadId::none && operation.role == Role::send) {
      return fmt::format(
          "the wait is for a send that {} cancelled; few libraries can cancel one, and MPI 4.0 deprecates it",
          call_at(trace, cancel));
    }
    const bool was_started = semantics(program.call(operation.origin).function).action == Action::start;
    if (Reason reason = was_started ? std::nullopt : hidden_needs_of(trace, operation.origin)) return reason;
  }
  return std::nullopt;
}

// After any of these, the machine's matches need not be the library's.
Reason doubt_about_matches(const Machine& machine, const std::vector<ThreadId>& stuck) {
  const Program& program = machine.program();
  const Trace& trace = program.trace();
  if (!trace.gaps.empty() || machine.first_unmatched_call() || machine.first_blind_call())
    return "calls are missing from the trace";
  if (calls_any(trace, [](const Semantics& meaning) { return meaning.action == Action::unmodelled; }))
    return "the program calls functions that the model lacks";
  for (const ThreadId thread : stuck) {
    const ProcessId process = program.process_of(thread);
    if (trace[process].threads.size() > 1)
      return "the calls of " + who(trace, process) + "'s threads may have reached it in another order";
    if (machine.has_unsure_cancel(process))
      return "a receive that " + who(trace, process) + " cancelled may have taken the message";
  }
  for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) {
    for (EventRef event{as<ThreadId>(thread), 0}; event.position < program.length(event.thread); ++event.position) {
      if (program.call(event).outcome == Outcome::rejected)
        return fmt::format("{} of {} had failed before", call_at(trace, event), who(trace, event));
    }
  }
  return std::nullopt;
}

Reason what_else_could_hold(const Machine& machine, const std::vector<ThreadId>& stuck) {
  for (const ThreadId thread : stuck) {
    if (Reason reason = hidden_needs_of(machine, thread)) return reason;
  }
  return doubt_about_matches(machine, stuck);
}

}  // namespace

void word_idleness(Finding& finding, const Machine& machine, const BlockedGroup& group) {
  const Trace& trace = machine.program().trace();
  finding.kind = Kind::stall;
  finding.summary = fmt::format("{} {} idle outside MPI", who(trace, group.culprits),
                                by_number(trace, group.culprits, "sits", "sit"));
  if (!group.waiters.empty()) finding.summary += ", while " + waiting_phrase(machine, group.waiters);
  finding.basis =
      fmt::format("no MPI call and no computation for {}", format_duration(quiet_time(trace, group.culprits)));
  if (const auto last = latest_call(machine, group.culprits.front());
      last && trace[*last].call.outcome == Outcome::rejected)
    finding.notes.push_back("that last call failed with " + describe(trace[*last].call.error));
  const Process& first = trace[trace[group.culprits.front()].process];
  const std::string host =
      first.host == TextId::none ? "" : fmt::format(" (it was pid {} on {})", first.pid, trace.texts[first.host]);
  finding.advice.push_back(
      "look for a lock, a sleep or I/O that follows this call; next time, attach a debugger to that rank" + host);
}

void word_stuck_calls(Finding& finding, const Machine& machine, const BlockedGroup& group) {
  const Trace& trace = machine.program().trace();
  finding.kind = Kind::stall;
  const std::string quiet = format_duration(quiet_time(trace, group.culprits));
  if (const std::optional<std::string> unseen = what_else_could_hold(machine, group.culprits)) {
    finding.blame = Blame::unknown;
    finding.summary = waiting_phrase(machine, group.culprits) + ", although the trace shows no call that is missing";
    finding.basis = "nothing moved for " + quiet;
    finding.notes.push_back("that does not show a fault of the library, since " + *unseen);
    finding.advice.emplace_back("next time, attach a debugger to one of these ranks, and see what its call waits for");
    return;
  }
  finding.blame = Blame::library;
  finding.summary =
      waiting_phrase(machine, group.culprits) + ", although nothing is missing: the calls match, and do not complete";
  finding.basis = "by MPI's rules these calls can return, and nothing moved for " + quiet;
  for (const ThreadId thread : group.culprits) {
    const auto event = latest_call(machine, thread);
    const auto largest = event ? largest_before(machine.program(), *event) : std::nullopt;
    const Bytes size = event ? machine.program().recorded_size(machine.program().call(*event).send) : Bytes{};
    if (!largest || *largest >= size) continue;
    finding.notes.push_back(fmt::format("sends of up to {} on this path had finished, and this one of {} did not",
                                        format_bytes(*largest), format_bytes(size)));
    break;
  }
  finding.advice.emplace_back("try another transport or another MPI library, and report it with this trace");
}

}  // namespace mpirewind
