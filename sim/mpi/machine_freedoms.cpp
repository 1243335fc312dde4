// The choices that are open while no step is forced, and the ways to move a machine that is stuck.
#include <algorithm>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

std::vector<Choice> Machine::open_choices() const {
  std::vector<Choice> choices;
  const auto list = [&](Freedom freedom, EventRef event, std::uint32_t part, const std::vector<Option>& options) {
    for (const Option& option : options) choices.push_back({freedom, event, part, option.answer});
  };
  const auto list_senders = [&](OperationId receive) {
    const Operation& wanted = operations_[receive];
    if (wanted.undecided) list(Freedom::sender, wanted.origin, wanted.part, senders_for(receive, wanted.source));
  };
  if (program_->reacts()) {
    for (const ProcessState& process : processes_) {
      if (process.unexpected.empty()) continue;
      if (process.undecided > 0) {
        for (const OperationId receive : process.posted.fronts()) list_senders(receive);
      }
      for (const OperationId probe : process.probes) list_senders(probe);
    }
    for (std::size_t number = 0; number < threads_.size(); ++number) {
      const auto thread = as<ThreadId>(number);
      if (threads_[number].picking && phase(thread) == Phase::blocked) {
        list(Freedom::request, cursor(thread), 0, complete_requests(thread));
      }
    }
  }
  for (std::size_t number = 0; !program_->orders().starts.empty() && number < threads_.size(); ++number) {
    const auto thread = as<ThreadId>(number);
    if (!threads_[number].unstarted.empty() && phase(thread) == Phase::blocked)
      list(Freedom::start, cursor(thread), threads_[number].unstarted_count(), unstarted_requests(thread));
  }
  list_lock_choices(choices);
  for (const Offer& offer : offers_) {
    if (offer.action == Action::accept) list(Freedom::client, offer.event, 0, clients_for(offer));
  }
  return choices;
}

std::optional<std::int64_t> Machine::recorded_answer(const Choice& choice) const {
  if (choice.freedom == Freedom::start) return 0;
  if (choice.freedom == Freedom::request) return recorded_request(choice.event);
  if (choice.freedom == Freedom::sender) return recorded_sender({.origin = choice.event, .part = choice.part});
  for (const Offer& offer : offers_) {
    if (choice.freedom == Freedom::client && offer.event == choice.event) return recorded_client(offer);
  }
  return std::nullopt;
}

std::vector<Choice> Machine::relaxations(ThreadId thread) const {
  std::vector<Choice> choices;
  if (phase(thread) != Phase::blocked) return choices;
  for (const OperationId id : awaited(thread)) {
    const Operation& operation = operations_[id];
    if (operation.complete) continue;
    if (operation.role == Role::send && operation.mode != SendMode::synchronous) {
      choices.push_back({Freedom::buffer, operation.origin, operation.part});
    } else if (operation.role == Role::participant) {
      const CollectiveInstance& collective = collectives_[operation.collective];
      const bool free = !collective.broken && !collective.unpaired && !collective.full();
      if (free && has_its_data(*program_, (*this)[collective.comm], collective, operation.member)) {
        choices.push_back({Freedom::leave, operation.origin, operation.part});
      }
    }
  }
  return choices;
}

std::vector<Choice> Machine::needed_relaxations(ThreadId thread) const {
  std::vector<Choice> choices = relaxations(thread);
  if (!threads_[index(thread)].picking) return choices;
  const OperationId needed = recorded_pick(thread);
  std::erase_if(choices, [&](const Choice& choice) { return subject_of(choice) != needed; });
  return choices;
}

std::vector<OperationId> Machine::needed_operations(ThreadId thread) const {
  const ThreadState& state = threads_[index(thread)];
  std::vector<OperationId> needed = state.picking ? std::vector{recorded_pick(thread)} : state.awaited;
  std::erase_if(needed, [this](OperationId id) { return id == OperationId::none || operations_[id].complete; });
  return needed;
}

OperationId Machine::recorded_pick(ThreadId thread) const {
  return request_at(thread, recorded_request(cursor(thread)).value_or(no_answer));
}

std::vector<OperationId> Machine::returned_by(ThreadId thread) const {
  const ThreadState& state = threads_[index(thread)];
  if (!state.picking) return state.awaited;
  const OperationId picked = state.picked ? request_at(thread, *state.picked) : OperationId::none;
  return picked == OperationId::none ? std::vector<OperationId>() : std::vector{picked};
}

OperationId Machine::request_at(ThreadId thread, std::int64_t place) const {
  const List& items = program_->trace().lists[program_->call(cursor(thread)).items];
  const auto position = static_cast<std::size_t>(place);
  if (position >= items.size()) return OperationId::none;
  const RequestSlot* slot = state_of(program_->process_of(thread)).requests.find(as<Handle>(items[position]));
  return slot == nullptr ? OperationId::none : slot->operation;
}

OperationId Machine::subject_of(const Choice& choice) const {
  const ProcessId owner = program_->process_of(choice.event.thread);
  const ProcessState& process = state_of(owner);
  const auto among = [&](std::span<const OperationId> operations) {
    const auto found = std::find_if(operations.begin(), operations.end(), [&](OperationId id) {
      const Operation& operation = operations_[id];
      return operation.origin == choice.event && operation.part == choice.part && !operation.complete;
    });
    return found == operations.end() ? OperationId::none : *found;
  };
  if (choice.freedom == Freedom::sender) {
    const OperationId probe = among(process.probes);
    return probe != OperationId::none ? probe : among(process.posted.fronts());
  }
  for (const ThreadId thread : program_->trace()[owner].threads) {
    if (const OperationId found = among(awaited(thread)); found != OperationId::none) return found;
  }
  return OperationId::none;
}

bool Machine::take(const Choice& choice) {
  if (choice.freedom == Freedom::client) return take_client(choice);
  if (choice.freedom == Freedom::lock) return take_lock(choice);
  if (choice.freedom == Freedom::request || choice.freedom == Freedom::start) {
    const ThreadId thread = choice.event.thread;
    const ThreadState& state = threads_[index(thread)];
    const bool starts = choice.freedom == Freedom::start;
    if (cursor(thread) != choice.event || phase(thread) != Phase::blocked ||
        (starts ? state.unstarted_count() != choice.part || choice.part == 0 : !state.picking))
      return false;
    const std::vector<Option> options = starts ? unstarted_requests(thread) : complete_requests(thread);
    if (std::none_of(options.begin(), options.end(), [&](const Option& one) { return one.answer == choice.answer; }))
      return false;
    threads_[index(thread)].picked = static_cast<std::uint32_t>(choice.answer);
    wake(thread);
    return true;
  }
  const OperationId subject = subject_of(choice);
  if (subject == OperationId::none) return false;
  const Operation& operation = operations_[subject];
  if (choice.freedom == Freedom::sender) {
    const std::vector<Option> options = senders_for(subject, as<Rank>(choice.answer));
    if (options.empty()) return false;
    unsettled_.push_back(operation.owner);
    match_waiting(subject, options.front().operation);
    return true;
  }
  const bool allowed =
      choice.freedom == Freedom::buffer
          ? operation.role == Role::send && operation.mode != SendMode::synchronous
          : operation.role == Role::participant &&
                has_its_data(*program_, (*this)[operation.comm], collectives_[operation.collective], operation.member);
  if (allowed) mark_complete(subject);
  return allowed;
}

bool Machine::take_client(const Choice& choice) {
  const auto accept =
      std::find_if(offers_.begin(), offers_.end(), [&](const Offer& one) { return one.event == choice.event; });
  if (accept == offers_.end()) return false;
  for (const Option& option : clients_for(*accept)) {
    if (option.answer != choice.answer) continue;
    if (recorded_client(*accept).value_or(choice.answer) != choice.answer) {
      matches_as_recorded_ = false;
      lower_fidelity(Fidelity::changed);
    }
    pair_up(accept->collective, operations_[option.operation].collective);
    return true;
  }
  return false;
}

bool Machine::ungate(ThreadId thread) {
  if (phase(thread) != Phase::gated) return false;
  ThreadState& state = threads_[index(thread)];
  const Call& call = program_->call(cursor(thread));
  const Action action = semantics(call.function).action;
  const ProcessState& process = state_of(state.process);
  const auto is_missing = [&](std::int64_t request) {
    return request >= 0 && process.requests.find(as<Handle>(request)) == nullptr;
  };
  const List& items = program_->trace().lists[call.items];
  const bool takes_requests = action == Action::complete || action == Action::inspect || action == Action::start;
  const bool takes_request = action == Action::matched_receive || action == Action::cancel;
  // Collectives of one process on one communicator must be ordered by the program (MPI 3.1, section 12.4.3).
  const auto& siblings = program_->trace()[state.process].threads;
  const bool follows_collective = semantics(call.function).pattern != Pattern::none && has_earlier_collective(thread);
  const bool initialised = threads_[index(siblings.front())].position > 0;
  if (action == Action::finalize || !initialised || follows_collective ||
      (takes_request && is_missing(raw(call.handle))) ||
      (takes_requests && std::any_of(items.begin(), items.end(), is_missing)) ||
      (raw(call.comm) >= 0 && comm_of(state.process, call.comm) == CommId::none)) {
    return false;
  }
  lower_fidelity(Fidelity::changed);
  state.jumps_gate = true;
  wake(thread);
  return true;
}

bool Machine::has_earlier_collective(ThreadId thread) const {
  const Handle comm = program_->call(cursor(thread)).comm;
  const Duration start = program_->timing(cursor(thread)).start;
  for (const ThreadId sibling : program_->trace()[program_->process_of(thread)].threads) {
    EventRef event = cursor(sibling);
    for (; sibling != thread && event.position < program_->length(sibling) && program_->timing(event).start < start;
         ++event.position) {
      const Call& earlier = program_->call(event);
      if (earlier.comm == comm && semantics(earlier.function).pattern != Pattern::none) return true;
    }
  }
  return false;
}

bool Machine::overrule(ThreadId thread) {
  if (phase(thread) != Phase::blocked) return false;
  ThreadState& state = threads_[index(thread)];
  const auto is_broken = [this](OperationId id) {
    return operations_[id].collective != CollectiveId::none && collectives_[operations_[id].collective].broken;
  };
  if (std::any_of(state.awaited.begin(), state.awaited.end(), is_broken)) return false;
  if (!state.picking) {
    for (const OperationId operation : state.awaited) overrule(operation);
    return true;
  }
  if (const OperationId needed = recorded_pick(thread); needed != OperationId::none) overrule(needed);
  return give_up_waiting(thread);
}

bool Machine::give_up_waiting(ThreadId thread) {
  ThreadState& state = threads_[index(thread)];
  const Action action = semantics(program_->call(cursor(thread)).function).action;
  if (action != Action::complete && action != Action::inspect) return false;
  state.picking = true;
  state.picked = static_cast<std::uint32_t>(recorded_request(cursor(thread)).value_or(0));
  if (state.phase == Phase::blocked) wake(thread);
  return true;
}

bool Machine::fail_poll(ThreadId thread) {
  if (phase(thread) != Phase::blocked || !program_->fallback(cursor(thread)) || !give_up_waiting(thread)) return false;
  threads_[index(thread)].failed_poll = true;
  return true;
}

void Machine::overrule(OperationId operation_id) {
  Operation& operation = operations_[operation_id];
  if (operation.complete) return;
  const bool wants_message = operation.role == Role::receive || operation.role == Role::probe;
  const bool unmatched = !operation.matched && !operation.internal;
  if (unmatched && (wants_message || operation.mode == SendMode::synchronous) && !first_unmatched_call_) {
    first_unmatched_call_ = operation.origin;
  }
  mark_complete(operation_id);
  if (operation.role == Role::lock) {
    for (Lock& lock : locks_[operation.comm].all) {
      if (lock.waiting == operation_id) lock.waiting = OperationId::none;
    }
  } else if (wants_message && unmatched) {
    withdraw(operation_id);
    unsettled_.push_back(operation.owner);
    retire(operation_id);
  }
}

}  // namespace mpirewind
