// What a stuck thread waits for. A loop of polls waits for any of the things that it polls.
#include <algorithm>
#include <set>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

Wait Machine::wait_of(ThreadId thread) const {
  const ThreadState& state = threads_[index(thread)];
  if (state.phase == Phase::unborn) return wait_for_parents(thread);
  Wait wait{.caveat = state.blind ? Caveat::unknown : Caveat::none};
  if (state.failed_poll) wait.add(Caveat::poll);
  Position first_poll = state.position;
  if (state.inside) {
    const Call& call = program_->call(cursor(thread));
    const Semantics& meaning = semantics(call.function);
    if (meaning.form == Form::poll && call.outcome != Outcome::unfinished) {
      std::optional<Position> loop = program_->loop_start(cursor(thread));
      if (!loop) {
        loop = program_->presumed_loop_start(cursor(thread));
        wait.add(loop && !serves_waiting_message(cursor(thread)) ? Caveat::poll : Caveat::unknown);
        add_later_probes(cursor(thread), wait);
      }
      first_poll = loop.value_or(first_poll);
    }
    if (meaning.action == Action::window_lock) {
      wait.alternatives.push_back(locks_in_the_way(thread));
    } else if (meaning.quantifier != Quantifier::all && !program_->drains(cursor(thread))) {
      add_alternatives(cursor(thread), wait);
    } else {
      std::vector<Operation>& missing = wait.alternatives.emplace_back();
      for (const OperationId operation : state.awaited) {
        if (!operations_[operation].complete) missing.push_back(operations_[operation]);
      }
    }
  } else {
    std::vector<Operation> unopened = locks_in_the_way(thread);
    std::ranges::move(missing_posts(thread), std::back_inserter(unopened));
    if (!unopened.empty()) return {{std::move(unopened)}, wait.caveat};
  }
  // The recording may end in a loop of polls, or inside one of its attempts.
  const bool ends_polling = state.position + (state.inside ? 1 : 0) == program_->length(thread) &&
                            (!state.inside || semantics(program_->call(cursor(thread)).function).form == Form::poll);
  while (ends_polling && first_poll > 0 && program_->call({thread, first_poll - 1}).outcome == Outcome::empty)
    --first_poll;
  for (Position position = first_poll; position < state.position; ++position)
    add_alternatives({thread, position}, wait);

  for (std::vector<Operation>& missing : wait.alternatives) weigh(missing, wait);
  return wait;
}

// The loop around a poll that succeeded at once may go on with the probes that come right after it. If one of them
// finds a message, the program would receive it.
void Machine::add_later_probes(EventRef poll, Wait& wait) const {
  std::set<std::uint64_t> sites;
  while (++poll.position < program_->length(poll.thread)) {
    const Call& call = program_->call(poll);
    const Semantics& meaning = semantics(call.function);
    if (meaning.form != Form::poll) return;
    const bool probes = meaning.action == Action::probe || meaning.action == Action::matched_probe;
    if (!probes || !sites.insert(site_key(call)).second) continue;
    Wait probe;
    add_alternatives(poll, probe);
    if (probe.could_end()) wait.add(Caveat::unknown);
  }
}

// Whether the calls between two attempts of this poll would receive a message that is there.
bool Machine::serves_waiting_message(EventRef poll) const {
  return std::ranges::any_of(unexpected_at(program_->process_of(poll.thread)), [&](const MatchQueue::Entry& entry) {
    return program_->serves_while_polling(poll, entry.envelope.tag);
  });
}

// Takes out what the thread does not surely lack.
void Machine::weigh(std::vector<Operation>& missing, Wait& wait) const {
  // After a disagreement, MPI does not say what a collective waits for.
  const auto is_broken = [this](const Operation& one) {
    return one.collective != CollectiveId::none && collectives_[one.collective].broken;
  };
  if (std::ranges::any_of(missing, is_broken)) wait.add(Caveat::unknown);
  // These would match at once, but for a receive that the recording cancelled first.
  std::erase_if(missing, [this](const Operation& one) {
    const Envelope envelope{one.comm, one.source, one.tag};
    if (one.matched || one.internal) return false;
    if (one.role == Role::send) return state_of(one.peer).posted.first_accepting(envelope) != OperationId::none;
    return one.role == Role::receive && !state_of(one.owner).unexpected.heads(envelope).empty();
  });
  // A wait for a request that is being cancelled returns whatever the other processes do (MPI 3.1, section 3.8.4). A
  // program that does not ask then goes on as if the message had gone through.
  const auto is_unheeded = [this](const Operation& one) {
    return one.cancelling && !program_->resolution(one.origin, one.part).cancel_tested;
  };
  if (!missing.empty() && std::ranges::all_of(missing, is_unheeded)) return wait.add(Caveat::cancel);
  std::erase_if(missing, [](const Operation& one) { return one.cancelling; });
}

OpenObjects Machine::open_objects(ProcessId process) const {
  const ProcessState& state = state_of(process);
  OpenObjects open;
  for (const MatchQueue::Entry& entry : unexpected_at(process))
    open.messages += operations_[entry.operation].internal ? 0 : 1;
  state.requests.for_each([&](Handle /*handle*/, const RequestSlot& slot) {
    open.requests += slot.operation == OperationId::none ? 0 : 1;
  });
  state.comms.for_each([&](Handle /*handle*/, const Membership& membership) {
    const EventRef maker = (*this)[membership.comm].origin;
    const Object object =
        maker.thread == ThreadId::none ? Object::none : semantics(program_->call(maker).function).makes;
    open.windows += object == Object::window ? 1 : 0;
    open.files += object == Object::file ? 1 : 0;
  });
  for (const auto& [window, locks] : locks_)
    open.locks += static_cast<std::size_t>(std::ranges::count(locks.all, process, &Lock::holder));
  for (const auto& [place, epoch] : epochs_)
    open.epochs += place.second == process && (epoch.access != ListId::none || !epoch.exposure.empty()) ? 1 : 0;
  return open;
}

// A library may start the children as soon as the root asks. Their MPI_Init is then part of the collective spawn (MPI
// 4.1, section 11.8.2), and waits for the parents that have yet to call it.
Wait Machine::wait_for_parents(ThreadId child) const {
  const ProcessId process = program_->process_of(child);
  for (const auto& [place, id] : open_collectives_) {
    for (const Participant& participant : collectives_[id].participants) {
      if (!participant.entered() || participant.operation == OperationId::none) continue;
      const Call& call = program_->call(participant.event);
      if (semantics(call.function).action != Action::spawn || as<JobId>(call.value) != program_->trace()[process].job)
        continue;
      Operation part = operations_[participant.operation];
      part.owner = process;
      return {{{part}}};
    }
  }
  return {.caveat = Caveat::unknown};
}

// Adds what would let this poll succeed, or this any or some form return. An empty set means that it could now.
void Machine::add_alternatives(EventRef poll, Wait& wait) const {
  const Call call = program_->call(poll);
  const Semantics& meaning = semantics(call.function);
  const ProcessId owner = program_->process_of(poll.thread);
  const ProcessState& process = state_of(owner);
  const auto add_if_missing = [&](OperationId id) {
    if (id == OperationId::none) return;
    if (operations_[id].opaque) wait.add(Caveat::unknown);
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
  if (!member) return wait.add(Caveat::unknown);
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
