#include "replay/analysis/hangs/near_miss.hpp"

#include <fmt/core.h>

#include "replay/analysis/hangs/phrases.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t near_misses_max = 2;
// A wildcard further back than this has little to do with the present wait.
constexpr Position thief_distance_max = 64;

std::optional<std::string> difference(const Machine& machine, const Operation& receive, const Operation& message) {
  const bool same_sender = receive.source == Rank::any || receive.peer == message.owner;
  const bool same_tag = receive.tag == Tag::any || receive.tag == message.tag;
  const bool same_comm = receive.comm == message.comm;
  if (same_sender && same_comm && !same_tag)
    return fmt::format("it has tag {}, not {}", raw(message.tag), raw(receive.tag));
  if (same_sender && same_tag && !same_comm) {
    return fmt::format("it is on {}, not on {}", describe_comm(machine, message.comm),
                       describe_comm(machine, receive.comm));
  }
  if (same_tag && same_comm && !same_sender && message.complete) {
    return "the receive asks for " + who(machine.program().trace(), receive.peer);
  }
  return std::nullopt;
}

std::optional<std::string> thief(const Machine& machine, const Operation& receive) {
  const Program& program = machine.program();
  if (receive.source == Rank::any || machine.fidelity() != Fidelity::exact) return std::nullopt;
  const Handle comm = program.call(receive.origin).comm;
  EventRef event = receive.origin;
  while (event.position > 0 && receive.origin.position - --event.position <= thief_distance_max) {
    const Call call = program.call(event);
    const bool takes =
        call.comm == comm && call.receive.peer == Rank::any && semantics(call.function).action != Action::probe;
    const std::optional<Status> met = takes ? program.resolution(event, 0).status : std::nullopt;
    if (met && met->source == receive.source && (receive.tag == Tag::any || met->tag == receive.tag)) {
      return fmt::format("{}'s earlier {}, from any source, took a message of {} that this receive would take",
                         who(program.trace(), event), call_at(program.trace(), event),
                         who(program.trace(), receive.peer));
    }
  }
  return std::nullopt;
}

std::optional<EventRef> cancel_of_its_receive(const Machine& machine, const Operation& message) {
  const Program& program = machine.program();
  if (!program.trace().census.functions[index(Function::Cancel)]) return std::nullopt;
  for (const ThreadId thread : program.trace()[message.peer].threads) {
    for (EventRef event = machine.cursor(thread); event.position-- > 0;) {
      const Call call = program.call(event);
      const CommId comm =
          semantics(call.function).action == Action::receive ? machine.comm_of(message.peer, call.comm) : CommId::none;
      if (!accepts({comm, call.receive.peer, call.receive.tag}, {message.comm, message.source, message.tag})) continue;
      if (const Resolution latest = program.resolution(event, 0); latest.cancelled) return latest.cancel;
      break;
    }
  }
  return std::nullopt;
}

}  // namespace

bool note_failed_cancel(Finding& finding, const Program& program, EventRef send, std::uint32_t part) {
  const EventRef cancel = program.resolution(send, part).cancel;
  if (cancel.thread == ThreadId::none) return false;
  const Trace& trace = program.trace();
  finding.notes.insert(finding.notes.begin(),
                       fmt::format("{} of {} did not take back the message of {}", call_at(trace, cancel),
                                   who(trace, cancel), call_at(trace, send)));
  finding.advice = {
      "a cancel may fail, and that of a send nearly always does: ask MPI_Test_cancelled, and have the "
      "message received if it failed"};
  return true;
}

bool note_cancel(Finding& finding, const Machine& machine, const Operation& message) {
  if (note_failed_cancel(finding, machine.program(), message.origin, message.part)) return true;
  const std::optional<EventRef> cancel = cancel_of_its_receive(machine, message);
  if (!cancel || cancel->thread == ThreadId::none) return false;
  const Trace& trace = machine.program().trace();
  finding.notes.insert(finding.notes.begin(),
                       fmt::format("{} of {} took back the receive that fits the message of {}",
                                   call_at(trace, *cancel), who(trace, *cancel), call_at(trace, message.origin)));
  finding.advice = {
      "cancel a receive only once no message can come for it; agree on that first, or count the messages"};
  return true;
}

std::vector<std::string> near_misses(const Machine& machine, const Operation& receive) {
  const Trace& trace = machine.program().trace();
  std::vector<std::string> notes;
  if (receive.internal || (receive.role != Role::receive && receive.role != Role::probe)) return notes;
  if (auto note = thief(machine, receive)) notes.push_back(std::move(*note));
  for (const MatchQueue::Entry& entry : machine.unexpected_at(receive.owner)) {
    const Operation& message = machine[entry.operation];
    const auto cause = message.internal ? std::nullopt : difference(machine, receive, message);
    if (!cause) continue;
    notes.push_back(fmt::format("near miss: a message from {} ({}) waits at {}, but {}", who(trace, message.owner),
                                call_at(trace, message.origin), who(trace, receive.owner), *cause));
    if (notes.size() >= near_misses_max) break;
  }
  return notes;
}

}  // namespace mpirewind
