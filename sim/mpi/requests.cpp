#include "sim/mpi/requests.hpp"

#include <algorithm>
#include <utility>

#include "traces/requests.hpp"

namespace mpirewind::mpi {
namespace {

std::optional<std::int64_t> recorded_request(const Program& program, EventRef event) {
  const std::vector<Completion> completions = program.trace().completions(program.call(event));
  return completions.empty() ? std::nullopt : std::optional<std::int64_t>(completions.front().position);
}

// Such a call did not wait for its other requests.
bool was_refused_a_request(const Call& call) {
  return call.outcome == Outcome::rejected && call.error == ErrorClass::request;
}

OperationId add_opaque_operation(EventRef origin, State& state) {
  const OperationId id = state.add_complete_operation(origin);
  state.operations[id].opaque = true;
  return id;
}

}  // namespace

void Requests::hand_over(const Step& step, State& state, OperationId operation, OperationId second) {
  if (step.meaning.form == Form::blocking || step.meaning.form == Form::poll) {
    for (const OperationId part : {operation, second}) state.await(step.event.thread, part);
  } else if (step.call.request == Handle::none) {
    for (const OperationId part : {operation, second}) state.operations.release(part);
  } else {
    table_of(step).set(step.call.request, {operation, second});
  }
}

void Requests::complete_locally(const Step& step, bool opaque, State& state) {
  if (opaque) state.threads.mark_blind(step.event.thread);
  if (step.call.request == Handle::none) return;
  hand_over(step, state, opaque ? add_opaque_operation(step.event, state) : state.add_complete_operation(step.event));
}

void Requests::skip_unexplained(const Step& step, State& state) {
  state.threads.mark_blind(step.event.thread);
  if (step.call.outcome == Outcome::returned) state.anomalies.note_blind_call(step.event);
  if (step.call.request != Handle::none)
    table_of(step).set(step.call.request, {add_opaque_operation(step.event, state)});
}

void Requests::make_persistent(const Step& step, const MessageArguments& arguments) {
  processes_[index(step.process)].persistent.set(step.call.request, arguments);
  table_of(step).set(step.call.request, {.persistent = true});
}

void Requests::start(const Step& step, std::uint32_t part, std::uint16_t turn, Matching& matching, State& state,
                     Environment& environment) {
  const auto handle = as<Handle>(state.trace().lists[step.call.items][part]);
  Request* request = table_of(step).find(handle);
  if (request == nullptr) return table_of(step).set(handle, {add_opaque_operation(step.event, state)});
  if (!request->persistent || request->is_active()) return;
  MessageArguments arguments = *processes_[index(step.process)].persistent.find(handle);
  arguments.turn = turn;
  request->operation = matching.start(arguments, step.event, part, state, environment);
}

OperationId Requests::take_message(const Step& step, const State& state) {
  const Request* message = find(step.process, step.call.handle);
  if (message == nullptr || !message->is_active() || !state.operations[message->operation].claimed)
    return OperationId::none;
  const OperationId receive = message->operation;
  table_of(step).erase(step.call.handle);
  return receive;
}

void Requests::free(const Step& step, State& state) {
  const Request* request = find(step.process, step.call.handle);
  if (request == nullptr) return;
  for (const OperationId part : request->parts()) {
    if (part != OperationId::none && state.operations[part].waiter == ThreadId::none) state.operations.release(part);
  }
  table_of(step).erase(step.call.handle);
  processes_[index(step.process)].persistent.erase(step.call.handle);
}

void Requests::begin_completion(const Step& step, State& state) {
  if (was_refused_a_request(step.call)) return;
  const ThreadId thread = step.event.thread;
  const List& items = state.trace().lists[step.call.items];
  const auto await_item = [&](Handle item) {
    if (item == Handle::unknown) skip_unexplained(step, state);
    if (const Request* request = find(step.process, item)) {
      for (const OperationId part : request->parts()) state.await(thread, part);
    }
  };
  const bool takes_all = step.meaning.quantifier == Quantifier::all;
  // A some form that returned one request could have returned another in its place.
  if (takes_all || step.call.outcome == Outcome::unfinished ||
      (!state.program->select(step.event).completes_all && state.trace().completions(step.call).size() == 1)) {
    for (const std::int64_t item : items) await_item(as<Handle>(item));
    for (auto [entry, end] = deferred_.equal_range(step.event); entry != end; ++entry)
      state.await(thread, entry->second);
    if (!takes_all && !state.threads[thread].awaited.empty()) state.threads.wait_for_any(thread);
    return;
  }
  for_each_completed(state.trace(), step.call, await_item);
}

std::vector<Option> Requests::complete_requests(ThreadId thread, const State& state) const {
  std::vector<Option> options;
  std::int64_t position = 0;
  for (const std::int64_t item : state.trace().lists[state.program->call(state.threads.cursor(thread)).items]) {
    const Request* request = find(state.threads[thread].process, as<Handle>(item));
    if (request != nullptr && request->is_active() && !state.operations.is_incomplete(request->operation) &&
        !state.operations.is_incomplete(request->second)) {
      options.push_back({position, request->operation});
    }
    ++position;
  }
  return options;
}

bool Requests::pick(ThreadId thread, State& state, Environment& environment) {
  std::optional<std::int64_t>& picked = picked_[index(thread)];
  if (picked) return true;
  const std::vector<Option> options = complete_requests(thread, state);
  if (options.empty()) return false;
  const EventRef event = state.threads.cursor(thread);
  picked = environment.choose({Freedom::request, event, 0, options, recorded_request(*state.program, event)});
  return picked.has_value();
}

bool Requests::give_up_waiting(ThreadId thread, State& state) {
  const EventRef event = state.threads.cursor(thread);
  if (!asks_for_completion(semantics(state.program->call(event).function).action)) return false;
  picked_[index(thread)] = recorded_request(*state.program, event).value_or(0);
  state.threads.wait_for_any(thread);
  state.threads.wake_if(thread, Phase::blocked);
  return true;
}

void Requests::end_call(const Step& step, ChangedResults& results, State& state) {
  const std::vector<OperationId>& awaited = state.threads[step.event.thread].awaited;
  for (const OperationId id : awaited) state.operations[id].waiter = ThreadId::none;
  if (!asks_for_completion(step.meaning.action)) {
    for (const OperationId id : awaited) {
      if (state.program->reacts()) results.note_status(step, state.operations[id], state);
      if (state.operations[id].claimed && step.meaning.action == Action::matched_probe) {
        table_of(step).set(step.call.made, {id});
      } else {
        state.operations.release(id);
      }
    }
  } else if (step.call.outcome != Outcome::empty) {
    end_completion(step, results, state);
  }
  state.threads.clear_wait(step.event.thread);
}

void Requests::end_completion(const Step& step, ChangedResults& results, State& state) {
  while (const auto deferred = deferred_.extract(step.event)) state.operations.release(deferred.mapped());
  const std::optional<std::int64_t> picked = std::exchange(picked_[index(step.event.thread)], std::nullopt);
  if (step.call.outcome == Outcome::unfinished || step.meaning.action == Action::inspect ||
      was_refused_a_request(step.call)) {
    return;
  }
  const bool picked_another =
      step.meaning.quantifier != Quantifier::all && picked && picked != recorded_request(*state.program, step.event);
  for_each_completed(state.trace(), step.call, [&](Handle recorded) {
    if (picked_another) {
      const List& items = state.trace().lists[step.call.items];
      swap_handles(step, recorded, as<Handle>(items[static_cast<std::size_t>(*picked)]), state);
    }
    consume(step, recorded, results, state);
  });
}

// An any form returned another request than in the recording. The two change handles, so that the rest of the trace,
// which goes on with the one and lets go of the other, still names live requests.
void Requests::swap_handles(const Step& step, Handle recorded, Handle picked, State& state) {
  Request* one = table_of(step).find(recorded);
  Request* other = table_of(step).find(picked);
  state.anomalies.note_other_match();
  state.anomalies.lower_fidelity(Fidelity::changed);
  const auto role_of = [&](const Request* request) {
    const bool is_plain = request != nullptr && request->is_active() && !request->persistent;
    return is_plain ? state.operations[request->operation].role : Role::local;
  };
  // A program does not treat a finished send as it treats a finished receive.
  const Role role = role_of(one);
  if (role != role_of(other) || (role != Role::send && role != Role::receive))
    return state.leave_trace(step.event.thread);
  std::swap(*one, *other);
}

void Requests::consume(const Step& step, Handle handle, ChangedResults& results, State& state) {
  Request* request = table_of(step).find(handle);
  if (request == nullptr) return;
  const OperationId shown = request->second != OperationId::none ? request->second : request->operation;
  if (state.program->reacts() && shown != OperationId::none) results.note_status(step, state.operations[shown], state);
  for (const OperationId part : request->parts()) {
    if (const auto wait =
            state.operations.is_incomplete(part) ? state.program->select(step.event).later_wait : std::nullopt) {
      deferred_.emplace(EventRef{step.event.thread, *wait}, part);
    } else {
      state.operations.release(part);
    }
  }
  if (request->persistent) {
    request->operation = OperationId::none;
  } else {
    table_of(step).erase(handle);
  }
}

OperationId Requests::operation_at(ThreadId thread, std::optional<std::int64_t> position, const State& state) const {
  const List& items = state.trace().lists[state.program->call(state.threads.cursor(thread)).items];
  if (!position || *position >= std::ssize(items)) return OperationId::none;
  const Request* request = find(state.threads[thread].process, as<Handle>(items[static_cast<std::size_t>(*position)]));
  return request == nullptr ? OperationId::none : request->operation;
}

std::vector<OperationId> Requests::needed_by(ThreadId thread, const State& state) const {
  std::vector<OperationId> needed =
      state.threads[thread].waits_for_any
          ? std::vector{operation_at(thread, recorded_request(*state.program, state.threads.cursor(thread)), state)}
          : state.threads[thread].awaited;
  std::erase_if(needed, [&](OperationId id) { return !state.operations.is_incomplete(id); });
  return needed;
}

std::vector<OperationId> Requests::returned_by(ThreadId thread, const State& state) const {
  if (!state.threads[thread].waits_for_any) return state.threads[thread].awaited;
  const OperationId picked = operation_at(thread, picked_[index(thread)], state);
  return picked == OperationId::none ? std::vector<OperationId>() : std::vector{picked};
}

std::size_t Requests::count_active(ProcessId process) const {
  std::size_t count = 0;
  processes_[index(process)].requests.for_each(
      [&](Handle /*handle*/, const Request& request) { count += request.is_active() ? 1 : 0; });
  return count;
}

bool Requests::has_complete_receive(ProcessId process, const State& state) const {
  bool found = false;
  processes_[index(process)].requests.for_each([&](Handle /*handle*/, const Request& request) {
    for (const OperationId id : request.parts())
      found |= id != OperationId::none && state.operations[id].role == Role::receive && state.operations[id].complete;
  });
  return found;
}

void Requests::list_questions(std::vector<OpenQuestion>& open, const State& state) const {
  for (std::size_t number = 0; number < state.threads.size(); ++number) {
    const auto thread = as<ThreadId>(number);
    if (!state.threads[thread].waits_for_any || state.threads[thread].phase != Phase::blocked) continue;
    const std::vector<Option> options = complete_requests(thread, state);
    const EventRef event = state.threads.cursor(thread);
    if (!options.empty())
      open.emplace_back(Question{Freedom::request, event, 0, options, recorded_request(*state.program, event)});
  }
}

bool Requests::take(const Choice& choice, State& state, Environment& /*environment*/) {
  const ThreadId thread = choice.event.thread;
  if (!state.threads.is_blocked_in(choice.event) || !state.threads[thread].waits_for_any ||
      std::ranges::count(complete_requests(thread, state), choice.answer, &Option::answer) == 0) {
    return false;
  }
  picked_[index(thread)] = choice.answer;
  state.threads.wake(thread);
  return true;
}

std::optional<std::int64_t> Requests::recorded_answer(const Choice& choice, const State& state) const {
  return recorded_request(*state.program, choice.event);
}

// Whoever follows this process's waits finds those that can complete its other requests.
std::vector<ProcessId> Requests::later_sources(const OpenQuestion& question, const State& state) const {
  const ThreadState& thread = state.threads[question.name.event.thread];
  return thread.incomplete > 0 ? std::vector{thread.process} : std::vector<ProcessId>();
}

}  // namespace mpirewind::mpi
