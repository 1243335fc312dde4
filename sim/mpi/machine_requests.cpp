// Requests and their completion (MPI 3.1, sections 3.7 to 3.9). A blocking call is a request that is awaited at once.
#include <algorithm>
#include <utility>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

OperationId Machine::new_operation(Role role, EventRef origin, std::uint32_t part) {
  const OperationId id = operations_.add();
  operations_[id] = {.role = role, .owner = threads_[index(origin.thread)].process, .origin = origin, .part = part};
  return id;
}

OperationId Machine::finished_operation(EventRef origin) {
  const OperationId id = new_operation(Role::local, origin, 0);
  operations_[id].complete = true;
  return id;
}

void Machine::mark_complete(OperationId operation) {
  Operation& done = operations_[operation];
  if (done.complete) return;
  done.complete = true;
  if (done.waiter == ThreadId::none) return;
  ThreadState& waiter = threads_[index(done.waiter)];
  if ((--waiter.missing == 0 || waiter.picking) && waiter.phase == Phase::blocked) wake(done.waiter);
}

// An operation lives while its owner holds it or the rest of the machine refers to it.
void Machine::release(OperationId operation) {
  if (operation == OperationId::none || !operations_[operation].held) return;
  operations_[operation].held = false;
  if (!operations_[operation].pending) operations_.remove(operation);
}

void Machine::retire(OperationId operation) {
  operations_[operation].pending = false;
  if (!operations_[operation].held) operations_.remove(operation);
}

void Machine::await(ThreadId thread, OperationId operation) {
  // Waiting twice for one request is erroneous, and counts once.
  if (operation == OperationId::none || operations_[operation].waiter != ThreadId::none) return;
  ThreadState& state = threads_[index(thread)];
  Operation& awaited = operations_[operation];
  awaited.waiter = thread;
  state.awaited.push_back(operation);
  state.blind |= awaited.opaque;
  if (!awaited.complete) ++state.missing;
}

// Gives the operations of a call to its request, or has the call wait for them.
void Machine::hand_over(const Step& step, OperationId operation, OperationId second) {
  if (step.meaning.form == Form::blocking || step.meaning.form == Form::poll) {
    await(step.event.thread, operation);
    await(step.event.thread, second);
  } else if (step.call.request == Handle::none) {
    release(operation);
    release(second);
  } else {
    state_of(step.process).requests.set(step.call.request, {operation, second});
  }
}

void Machine::start_persistent(const Step& step) {
  const auto rivalry = program_->orders().starts.find(step.event);
  std::vector<Rivals>& unstarted = threads_[index(step.event.thread)].unstarted;
  if (rivalry != program_->orders().starts.end()) unstarted = rivalry->second;
  for (std::uint32_t part = 0; part < program_->trace().lists[step.call.items].size(); ++part) {
    const auto holds_it = [part](const Rivals& rivals) { return std::ranges::binary_search(rivals, part); };
    if (std::ranges::none_of(unstarted, holds_it)) start_request(step, part, 0);
  }
}

void Machine::start_request(const Step& step, std::uint32_t part, std::uint16_t turn) {
  ProcessState& process = state_of(step.process);
  const auto request = as<Handle>(program_->trace().lists[step.call.items][part]);
  RequestSlot* slot = process.requests.find(request);
  if (slot != nullptr && slot->persistent && slot->operation == OperationId::none) {
    Transfer transfer = *process.persistent.find(request);
    transfer.turn = turn;
    slot->operation = launch(transfer, step.event, part);
  } else if (slot == nullptr) {
    const OperationId unknown = finished_operation(step.event);
    operations_[unknown].opaque = true;
    process.requests.set(request, {unknown});
  }
}

std::vector<Option> Machine::unstarted_requests(ThreadId thread) const {
  std::vector<Option> options(threads_[index(thread)].unstarted.back().size());
  for (std::size_t nth = 0; nth < options.size(); ++nth) options[nth].answer = static_cast<std::int64_t>(nth);
  return options;
}

// False while the driver leaves open which is next.
bool Machine::start_rivals(const Step& step) {
  ThreadState& state = threads_[index(step.event.thread)];
  while (!state.unstarted.empty()) {
    Rivals& rivals = state.unstarted.back();
    std::optional<std::int64_t> next = rivals.size() == 1 ? 0 : std::exchange(state.picked, std::nullopt);
    if (!next) {
      const std::vector<Option> options = unstarted_requests(step.event.thread);
      next = driver_->choose(*this, {Freedom::start, step.event, state.unstarted_count(), options, 0});
    }
    if (!next) return false;
    matches_as_recorded_ &= *next == 0;
    start_request(step, rivals[static_cast<std::size_t>(*next)], static_cast<std::uint16_t>(rivals.size()));
    rivals.erase(rivals.begin() + *next);
    if (rivals.empty()) state.unstarted.pop_back();
  }
  return true;
}

void Machine::begin_completion(const Step& step) {
  const ThreadId thread = step.event.thread;
  const List& items = program_->trace().lists[step.call.items];
  const auto await_item = [&](std::int64_t item) {
    if (as<Handle>(item) == Handle::unknown) lose_sight(step);
    if (const RequestSlot* slot = state_of(step.process).requests.find(as<Handle>(item))) {
      await(thread, slot->operation);
      await(thread, slot->second);
    }
  };
  const bool returned = step.call.outcome != Outcome::unfinished;
  const bool takes_all = step.meaning.quantifier == Quantifier::all;
  // A call that was refused a bad request did not wait for the others.
  if (step.call.outcome == Outcome::rejected && step.call.error == ErrorClass::request) return;
  // A some form that returned one request could have returned another in its place.
  const bool picks = !returned || (!takes_all && !program_->drains(step.event) &&
                                   program_->trace().completions(step.call).size() == 1);
  if (takes_all || picks) {
    for (const std::int64_t item : items) await_item(item);
    for (const auto& [wait, operation] : threads_[index(thread)].left_open) {
      if (wait == step.event.position) await(thread, operation);
    }
    threads_[index(thread)].picking = !takes_all && !threads_[index(thread)].awaited.empty();
    return;
  }
  for (const Completion& completion : program_->trace().completions(step.call)) {
    if (completion.position < items.size()) await_item(items[completion.position]);
  }
}

std::vector<Option> Machine::complete_requests(ThreadId thread) const {
  const ProcessState& process = state_of(threads_[index(thread)].process);
  const auto is_done = [this](OperationId part) { return part == OperationId::none || operations_[part].complete; };
  std::vector<Option> options;
  std::int64_t position = 0;
  for (const std::int64_t item : program_->trace().lists[program_->call(cursor(thread)).items]) {
    const RequestSlot* slot = process.requests.find(as<Handle>(item));
    if (slot != nullptr && slot->operation != OperationId::none && is_done(slot->operation) && is_done(slot->second)) {
      options.push_back({position, slot->operation});
    }
    ++position;
  }
  return options;
}

std::optional<std::int64_t> Machine::recorded_request(EventRef event) const {
  const std::vector<Completion> completions = program_->trace().completions(program_->call(event));
  return completions.empty() ? std::nullopt : std::optional<std::int64_t>(completions.front().position);
}

bool Machine::pick_request(ThreadId thread) {
  ThreadState& state = threads_[index(thread)];
  if (state.picked) return true;
  const std::vector<Option> options = complete_requests(thread);
  if (options.empty()) return false;
  const auto answer =
      driver_->choose(*this, {Freedom::request, cursor(thread), 0, options, recorded_request(cursor(thread))});
  if (answer) state.picked = static_cast<std::uint32_t>(*answer);
  return answer.has_value();
}

void Machine::end_completion(const Step& step) {
  ThreadState& state = threads_[index(step.event.thread)];
  for (const OperationId operation : state.awaited) operations_[operation].waiter = ThreadId::none;
  std::erase_if(state.left_open, [&](const auto& open) {
    if (open.first == step.event.position) release(open.second);
    return open.first == step.event.position;
  });
  const std::optional<std::uint32_t> picked = state.picked;
  state.missing = 0;
  state.picking = false;
  state.picked.reset();
  const List& items = program_->trace().lists[step.call.items];
  if (step.call.outcome == Outcome::unfinished || step.meaning.action == Action::inspect) return;
  if (step.call.outcome == Outcome::rejected && step.call.error == ErrorClass::request) return;
  if (step.meaning.quantifier == Quantifier::all) {
    for (const std::int64_t item : items) consume(step, as<Handle>(item));
    return;
  }
  for (const Completion& completion : program_->trace().completions(step.call)) {
    if (completion.position >= items.size()) continue;
    if (picked && picked != recorded_request(step.event))
      trade_requests(step, as<Handle>(items[completion.position]), as<Handle>(items[*picked]));
    consume(step, as<Handle>(items[completion.position]));
  }
}

void Machine::consume(const Step& step, Handle request) {
  HandleTable<RequestSlot>& requests = state_of(step.process).requests;
  RequestSlot* slot = requests.find(request);
  if (slot == nullptr) return;
  const OperationId shown = slot->second != OperationId::none ? slot->second : slot->operation;
  if (program_->reacts() && shown != OperationId::none) see_result(step, operations_[shown]);
  for (const OperationId part : {slot->operation, slot->second}) {
    const auto wait =
        part == OperationId::none || operations_[part].complete ? std::nullopt : program_->fallback(step.event);
    if (wait) {
      threads_[index(step.event.thread)].left_open.emplace_back(*wait, part);
    } else {
      release(part);
    }
  }
  if (slot->persistent) {
    slot->operation = OperationId::none;
  } else {
    requests.erase(request);
  }
}

// Section 3.8.4. A cancel that failed in the recording fails here too, so its request still waits for its match.
void Machine::cancel(const Step& step) {
  const RequestSlot* slot = state_of(step.process).requests.find(step.call.handle);
  if (slot == nullptr || slot->operation == OperationId::none) return;
  const OperationId id = slot->operation;
  Operation& operation = operations_[id];
  operation.cancelling = true;
  if (operation.role != Role::receive || !operation.undecided || recorded_sender(operation) != no_answer) return;
  state_of(step.process).unsure_cancel |= program_->resolution(operation.origin, operation.part).unsure;
  withdraw(id);
  unsettled_.push_back(step.process);
  mark_complete(id);
  retire(id);
}

void Machine::free_request(ProcessId process, Handle request) {
  ProcessState& state = state_of(process);
  const RequestSlot* slot = state.requests.find(request);
  if (slot == nullptr) return;
  for (const OperationId part : {slot->operation, slot->second}) {
    if (part != OperationId::none && operations_[part].waiter == ThreadId::none) release(part);
  }
  state.requests.erase(request);
  state.persistent.erase(request);
}

}  // namespace mpirewind
