// What a stuck thread waits for. A loop of polls waits for any of the things that it polls.
#include <algorithm>

#include "sim/machine.hpp"

namespace mpirewind {

Wait Machine::wait_of(ThreadId thread) const {
  const ThreadState& state = threads_[index(thread)];
  if (state.phase == Phase::unborn) return wait_for_parents(thread);
  Wait wait{.certain = !state.blind};
  Position first_poll = state.position;
  if (state.inside) {
    const Call& call = program_->call(cursor(thread));
    const Semantics& meaning = semantics(call.function);
    if (meaning.form == Form::poll && call.outcome != Outcome::unfinished) {
      const std::optional<Position> loop = program_->loop_start(cursor(thread));
      wait.certain &= loop.has_value();
      first_poll = loop.value_or(first_poll);
    }
    if (meaning.quantifier != Quantifier::all && !program_->drains(cursor(thread))) {
      add_alternatives(cursor(thread), wait);
    } else {
      std::vector<Operation>& missing = wait.alternatives.emplace_back();
      for (const OperationId operation : state.awaited) {
        if (!operations_[operation].complete) missing.push_back(operations_[operation]);
      }
    }
  }
  // The recording may end in a loop of polls, or inside one of its attempts.
  const bool ends_polling = state.position + (state.inside ? 1 : 0) == program_->length(thread) &&
                            (!state.inside || semantics(program_->call(cursor(thread)).function).form == Form::poll);
  while (ends_polling && first_poll > 0 && program_->call({thread, first_poll - 1}).outcome == Outcome::empty)
    --first_poll;
  for (Position position = first_poll; position < state.position; ++position)
    add_alternatives({thread, position}, wait);

  for (const std::vector<Operation>& missing : wait.alternatives) {
    // A wait for a request that is being cancelled returns whatever the other processes do (MPI 3.1, section 3.8.4).
    wait.certain &= std::none_of(missing.begin(), missing.end(), [](const Operation& one) { return one.cancelling; });
  }
  return wait;
}

// A library may start the children as soon as the root asks. Their MPI_Init is then part of the collective spawn (MPI
// 4.1, section 11.8.2), and waits for the parents that have yet to call it.
Wait Machine::wait_for_parents(ThreadId child) const {
  const ProcessId process = program_->process_of(child);
  for (const auto& [place, id] : open_meetings_) {
    for (const Seat& seat : meetings_[id].seats) {
      if (!seat.entered() || seat.operation == OperationId::none) continue;
      const Call& call = program_->call(seat.event);
      if (semantics(call.function).action != Action::spawn || as<JobId>(call.value) != program_->trace()[process].job)
        continue;
      Operation part = operations_[seat.operation];
      part.owner = process;
      return {{{part}}};
    }
  }
  return {.certain = false};
}

// Adds what would let this poll succeed, or this any or some form return. An empty set means that it could now.
void Machine::add_alternatives(EventRef poll, Wait& wait) const {
  const Call call = program_->call(poll);
  const Semantics& meaning = semantics(call.function);
  const ProcessId owner = program_->process_of(poll.thread);
  const ProcessState& process = state_of(owner);
  const auto add_if_missing = [&](OperationId id) {
    if (id == OperationId::none) return;
    wait.certain &= !operations_[id].opaque;
    if (!operations_[id].complete) wait.alternatives.back().push_back(operations_[id]);
  };

  if (meaning.action == Action::complete || meaning.action == Action::inspect) {
    if (meaning.quantifier == Quantifier::all) wait.alternatives.emplace_back();
    for (const std::int64_t item : program_->trace().lists[call.items]) {
      const RequestSlot* slot = process.requests.find(as<Handle>(item));
      if (slot == nullptr || slot->operation == OperationId::none) continue;
      if (meaning.quantifier != Quantifier::all) wait.alternatives.emplace_back();
      add_if_missing(slot->operation);
      add_if_missing(slot->second);
    }
    return;
  }

  const CommId comm = comm_of(owner, call.comm);
  const auto member = comm == CommId::none ? std::nullopt : directory_->member_of(comm, owner, 0);
  if (!member) {
    wait.certain = false;
    return;
  }
  wait.alternatives.emplace_back();
  if (meaning.action == Action::window_wait) {
    const auto epoch = epochs_.find({comm, owner});
    if (epoch != epochs_.end())
      std::for_each(epoch->second.exposure.begin(), epoch->second.exposure.end(), add_if_missing);
    return;
  }
  if (!process.unexpected.heads({comm, call.receive.peer, call.receive.tag}).empty()) return;
  const auto peer = (*this)[comm].peer_of(*member, call.receive.peer);
  wait.alternatives.back().push_back({.role = Role::probe,
                                      .owner = owner,
                                      .peer = peer ? (*this)[comm].members[*peer] : ProcessId::none,
                                      .comm = comm,
                                      .member = *member,
                                      .source = call.receive.peer,
                                      .tag = call.receive.tag,
                                      .origin = poll});
}

}  // namespace mpirewind
