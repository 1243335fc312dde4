// Which message meets which receive. Two rules decide (MPI 3.1, section 3.5): a receive takes the oldest message of a
// sender that it accepts, and a message goes to the oldest receive that accepts it. While a wildcard waits for the
// driver's answer, it therefore holds back every later receive that wants the same messages.
#include <algorithm>

#include "sim/mpi/machine.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

Envelope envelope_of(const Operation& operation) { return {operation.comm, operation.source, operation.tag}; }

}  // namespace

void Machine::offer(OperationId send) {
  const Operation& message = operations_[send];
  ProcessState& receiver = state_of(message.peer);
  const Envelope envelope = envelope_of(message);
  const OperationId receive = receiver.posted.first_accepting(envelope);
  if (receive != OperationId::none && receiver.undecided == 0) {
    receiver.posted.erase(receive);
    return match(send, receive);
  }
  receiver.unexpected.push(envelope, send);
  const ProcessId process = message.peer;
  if (receive != OperationId::none && try_match(receive)) {
    if (!receiver.unexpected.empty()) unsettled_.push_back(process);
    return;
  }
  for (Observer* observer : observers_) observer->queued(*this, send);
  if (!receiver.probes.empty()) unsettled_.push_back(process);
}

void Machine::post(OperationId receive) {
  Operation& wanted = operations_[receive];
  ProcessState& receiver = state_of(wanted.owner);
  if (wanted.role == Role::probe) {
    wanted.undecided = wanted.source == Rank::any;
    receiver.probes.push_back(receive);
    try_match(receive);
    return;
  }
  wanted.undecided = wanted.source == Rank::any || (program_->reacts() && !wanted.internal &&
                                                    program_->resolution(wanted.origin, wanted.part).cancelled);
  if (wanted.undecided) ++receiver.undecided;
  if (receiver.undecided > 0) {
    receiver.posted.push(envelope_of(wanted), receive);
    if (!receiver.unexpected.empty()) try_match(receive);
    return;
  }
  const OperationId send = receiver.unexpected.first_accepted(envelope_of(wanted));
  if (send == OperationId::none) return receiver.posted.push(envelope_of(wanted), receive);
  receiver.unexpected.erase(send);
  match(send, receive);
}

std::optional<std::int64_t> Machine::recorded_sender(const Operation& receive) const {
  const Resolution recorded = program_->resolution(receive.origin, receive.part);
  if (recorded.cancelled) return no_answer;
  return recorded.status ? std::optional<std::int64_t>(raw(recorded.status->source)) : std::nullopt;
}

// The messages from `source`, which may be any, that this receive or probe could meet now.
std::vector<Option> Machine::senders_for(OperationId receive, Rank source) const {
  const Operation& wanted = operations_[receive];
  const ProcessState& receiver = state_of(wanted.owner);
  const OperationId rightful = wanted.role == Role::probe ? OperationId::none : receive;
  std::vector<Option> options;
  const auto consider = [&](OperationId send) {
    if (send == OperationId::none || receiver.posted.first_accepting(envelope_of(operations_[send])) != rightful)
      return;
    options.push_back({raw(operations_[send].source), send});
  };
  if (source == Rank::any) {
    for (const OperationId send : receiver.unexpected.heads(envelope_of(wanted))) consider(send);
  } else if (wanted.source == Rank::any || wanted.source == source) {
    consider(receiver.unexpected.first_accepted({wanted.comm, source, wanted.tag}));
  }
  return options;
}

bool Machine::try_match(OperationId receive) {
  const Operation& wanted = operations_[receive];
  Question question{.event = wanted.origin, .part = wanted.part, .asker = receive};
  Rank source = wanted.source;
  if (wanted.undecided) {
    question.recorded = recorded_sender(wanted);
    if (const auto only = driver_->insist(*this, question)) source = as<Rank>(*only);
  }
  const std::vector<Option> options = senders_for(receive, source);
  if (options.empty()) return false;
  question.options = options;
  const auto answer = wanted.undecided ? driver_->choose(*this, question) : options.front().answer;
  const auto chosen =
      std::find_if(options.begin(), options.end(), [&](const Option& one) { return one.answer == answer; });
  if (chosen == options.end()) return false;
  match_waiting(receive, chosen->operation);
  return true;
}

void Machine::match_waiting(OperationId receive, OperationId send) {
  Operation& wanted = operations_[receive];
  const Operation& message = operations_[send];
  if (wanted.undecided) {
    const auto recorded = recorded_sender(wanted);
    matches_as_recorded_ &= !recorded || *recorded == raw(message.source);
    if (recorded == no_answer) lower_fidelity(Fidelity::guessed);
  }
  withdraw(receive);
  if (wanted.role == Role::receive) {
    state_of(wanted.owner).unexpected.erase(send);
    return match(send, receive);
  }
  for (Observer* observer : observers_) observer->probed(*this, send, receive);
  wanted.take_envelope_of(message);
  mark_complete(receive);
  retire(receive);
}

// Takes a receive or probe out of its queue.
void Machine::withdraw(OperationId receive) {
  Operation& wanted = operations_[receive];
  ProcessState& receiver = state_of(wanted.owner);
  if (wanted.role == Role::probe) {
    std::erase(receiver.probes, receive);
  } else {
    receiver.posted.erase(receive);
    if (wanted.undecided) --receiver.undecided;
  }
  wanted.undecided = false;
}

// Makes every match that a change in this process's queues has allowed.
void Machine::settle(ProcessId process) {
  ProcessState& receiver = state_of(process);
  for (bool changed = true; changed && !receiver.unexpected.empty();) {
    changed = false;
    for (const OperationId receive : receiver.posted.fronts()) changed |= try_match(receive);
  }
  for (const OperationId probe : std::vector(receiver.probes)) try_match(probe);
}

void Machine::match(OperationId send, OperationId receive) {
  Operation& message = operations_[send];
  Operation& wanted = operations_[receive];
  message.matched = true;
  message.partner = receive;
  wanted.partner = send;
  const Bytes room = wanted.recorded_size;
  for (Observer* observer : observers_) observer->matched(*this, send, receive);
  wanted.take_envelope_of(message);
  if (wanted.claimed) return mark_complete(receive);
  wanted.recorded_size = room;
  move_data(send);
}

void Machine::move_data(OperationId send) {
  Operation& message = operations_[send];
  Operation& wanted = operations_[message.partner];
  if (message.recorded_size > wanted.recorded_size || message.type != wanted.type) {
    const Violation misfit{.send = message.origin,
                           .receive = wanted.origin,
                           .sent = message.size,
                           .room = program_->scaled(wanted.recorded_size),
                           .sent_type = message.type,
                           .expected_type = wanted.type,
                           .sites = hash_of(message.site, wanted.site)};
    // A receive whose buffer has the wrong type is short for that reason, so the type is reported.
    const Bytes common = std::min(message.recorded_size, wanted.recorded_size);
    if (check_types(misfit, common) != TypeFit::wrong && message.recorded_size > common) report(misfit);
  }
  wanted.recorded_size = message.recorded_size;
  if (!message.arrived && !driver_->fetch(*this, send)) return;
  // The driver may have delivered it from inside fetch().
  if (message.pending) finish_transfer(send);
}

void Machine::deliver(OperationId send) {
  Operation& message = operations_[send];
  if (message.arrived) return;
  message.arrived = true;
  if (!message.matched) {
    if (state_of(message.peer).undecided > 0 || !state_of(message.peer).probes.empty())
      unsettled_.push_back(message.peer);
  } else if (!operations_[message.partner].claimed) {
    finish_transfer(send);
  }
}

void Machine::complete(OperationId send) { mark_complete(send); }

void Machine::finish_transfer(OperationId send) {
  operations_[send].arrived = true;
  for (const OperationId half : {operations_[send].partner, send}) {
    operations_[half].partner = OperationId::none;
    mark_complete(half);
    retire(half);
  }
}

TypeFit Machine::check_types(Violation violation, Bytes length) {
  if (violation.sent_type == violation.expected_type || length == Bytes{}) return TypeFit::exact;
  const TypeFit fit = directory_->fit(violation.sent_type, violation.expected_type, length);
  violation.kind = fit == TypeFit::wrong ? Violation::Kind::wrong_type : Violation::Kind::loose_type;
  if (fit != TypeFit::exact) report(violation);
  return fit;
}

void Machine::report(Violation violation) {
  const auto is_same = [&](const Violation& known) {
    return known.kind == violation.kind && known.sites == violation.sites;
  };
  if (std::ranges::any_of(violations_, is_same)) return;
  violation.fidelity = fidelity_;
  violation.as_recorded = matches_as_recorded_;
  violations_.push_back(violation);
}

}  // namespace mpirewind
