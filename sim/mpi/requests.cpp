#include "sim/mpi/requests.hpp"

#include <algorithm>
#include <utility>

#include "sim/program/hash.hpp"
#include "sim/program/objects.hpp"
#include "traces/requests.hpp"

namespace mpirewind::mpi {
namespace {

constexpr std::size_t long_array_min = 64;

std::optional<std::int64_t> recorded_request(const Program& program, EventRef event) {
  const std::vector<Completion> completions = program.trace().completions(program.call(event));
  return completions.empty() ? std::nullopt : std::optional<std::int64_t>(completions.front().position);
}

// Such a call did not wait for its other requests.
bool was_refused_a_request(const Call& call) {
  return call.outcome == Outcome::rejected && call.error == ErrorClass::request;
}

// Whether the call returned several requests, and the trace does not show that fewer would have done as well.
bool may_split(EventRef event, const State& state) {
  const Call& call = state.program->call(event);
  if (!state.explores || semantics(call.function).quantifier != Quantifier::some || state[event.thread].selection ||
      call.outcome != Outcome::returned || state.trace().completions(call).size() < 2)
    return false;
  const std::uint64_t site = site_key(call);
  return !state.program->select(event).completes_all || !state.program->event_loops().repeated.contains(site);
}

// The answer that a batch is as recorded.
std::int64_t whole_batch(EventRef event, const State& state) {
  return std::ssize(state.trace().lists[state.program->call(event).items]);
}

bool may_fail(ThreadId thread, const State& state) {
  return !state[thread].selecting && !state[thread].selection &&
         semantics(state.call_of(thread).function).form == Form::poll &&
         state.program->select(state.cursor(thread)).later_wait;
}

Question poll_question(ThreadId thread, const State& state) {
  return {Freedom::poll, state.cursor(thread), 0, {{poll_fails}}, poll_succeeds};
}

// The program lets go of this operation. One that asks whether its cancel has succeeded does something with the answer.
void note_fate(const Step& step, OperationId id, State& state) {
  if (id == OperationId::none || !state[id].other_fate) return;
  state.anomalies.lower_fidelity(Fidelity::changed);
  if (state.program->outcome(state[id].origin, state[id].part).cancel_tested) state.leave_trace(step.event.thread);
}

bool is_named(const Request& request, const NamedRequest& named, const State& state) {
  return request.persistent || state[request.operation].origin == named.started;
}

}  // namespace

void Requests::bind(const Step& step, Handle handle, const Request& request, const State& state) {
  const Request* old = state.explores ? table_of(step).find(handle) : nullptr;
  if (old != nullptr && !old->persistent) processes_[index(step.process)].set_aside.emplace(handle, *old);
  table_of(step).set(handle, request);
}

void Requests::unbind(const Step& step, Handle handle) {
  table_of(step).erase(handle);
  auto& set_aside = processes_[index(step.process)].set_aside;
  if (set_aside.empty()) return;
  if (const auto other = set_aside.extract(handle)) table_of(step).set(handle, other.mapped());
}

const Request* Requests::find(ProcessId process, const NamedRequest& named, const State& state) const {
  for (auto [other, end] = processes_[index(process)].set_aside.equal_range(named.handle); other != end; ++other) {
    if (is_named(other->second, named, state)) return &other->second;
  }
  return find(process, named.handle);
}

void Requests::recall_if(ProcessId process, Handle handle, const std::function<bool(const Request&)>& is_wanted) {
  Request* bound = processes_[index(process)].requests.find(handle);
  for (auto [other, end] = processes_[index(process)].set_aside.equal_range(handle); other != end; ++other) {
    if (bound != nullptr && !is_wanted(*bound) && is_wanted(other->second)) std::swap(*bound, other->second);
  }
}

void Requests::recall(ProcessId process, const NamedRequest& named, const State& state) {
  recall_if(process, named.handle, [&](const Request& request) { return is_named(request, named, state); });
}

void Requests::recall_own(const Step& step, const State& state) {
  if (processes_[index(step.process)].set_aside.empty()) return;
  for_each_handle_passed(state.trace(), step.call, [&](HandleRange range, Handle handle) {
    if (range != HandleRange::requests) return;
    recall_if(step.process, handle, [&](const Request& request) {
      return request.persistent || state[request.operation].origin.thread == step.event.thread;
    });
  });
}

void Requests::hand_over(const Step& step, State& state, OperationId operation, OperationId second) {
  if (step.meaning.form == Form::blocking || step.meaning.form == Form::poll) {
    for (const OperationId part : {operation, second}) state.await(step.event.thread, part);
  } else if (step.call.request == Handle::none) {
    for (const OperationId part : {operation, second}) state.release(part);
  } else {
    bind(step, step.call.request, {operation, second}, state);
  }
}

void Requests::complete_locally(const Step& step, bool opaque, State& state) {
  if (opaque) state[step.event.thread].blind = true;
  if (step.call.request == Handle::none) return;
  hand_over(step, state, state.add_complete(step.event, opaque));
}

void Requests::skip_unexplained(const Step& step, State& state) {
  state[step.event.thread].blind = true;
  if (step.call.outcome == Outcome::returned) state.anomalies.note_blind_call(step.event);
  if (step.call.request != Handle::none)
    table_of(step).set(step.call.request, {state.add_complete(step.event, /*opaque=*/true)});
}

Request* Requests::to_start(const Step& step, Handle handle, State& state) {
  Request* request = table_of(step).find(handle);
  if (request == nullptr) table_of(step).set(handle, {state.add_complete(step.event, /*opaque=*/true)});
  return request != nullptr && request->persistent && !request->is_active() ? request : nullptr;
}

OperationId Requests::take_message(const Step& step, const State& state) {
  const Request* message = find(step.process, step.call.handle);
  if (message == nullptr || !message->is_active() || !state[message->operation].claimed) return OperationId::none;
  const OperationId receive = message->operation;
  unbind(step, step.call.handle);
  return receive;
}

void Requests::free(const Step& step, State& state) {
  const Request* request = find(step.process, step.call.handle);
  if (request == nullptr) return;
  note_fate(step, request->operation, state);
  for (const OperationId part : request->parts()) {
    if (part != OperationId::none && state[part].waiter == ThreadId::none) state.release(part);
  }
  unbind(step, step.call.handle);
}

// Spares looking at every request of a long array, if the driver will have the recorded one and that is complete.
bool Requests::picks_at_once(const Step& step, State& state) {
  const ThreadId thread = step.event.thread;
  const std::vector<Completion> completions = state.trace().completions(step.call);
  if (completions.size() != 1 || step.call.outcome != Outcome::returned || deferred_.contains(step.event)) return false;
  const std::int64_t position = completions.front().position;
  const Request* request =
      find(step.process, as<Handle>(state.trace().lists[step.call.items][completions.front().position]));
  if (request == nullptr || !request->is_active() || state.is_incomplete(request->operation) ||
      state.is_incomplete(request->second))
    return false;
  const Question question{Freedom::request, step.event, 0, {{position, request->operation}}, position};
  if (state.driver->insist(*state.machine, question) != position) return false;
  picked_[index(thread)] = state.ask(question);
  return picked_[index(thread)].has_value();
}

void Requests::begin_completion(const Step& step, Matching& matching, State& state) {
  if (was_refused_a_request(step.call)) return;
  const ThreadId thread = step.event.thread;
  const List& items = state.trace().lists[step.call.items];
  const bool takes_all = step.meaning.quantifier == Quantifier::all;
  const auto await_item = [&](Handle item) {
    if (item == Handle::unknown) skip_unexplained(step, state);
    if (const Request* request = find(step.process, item)) {
      for (const OperationId part : request->parts()) state.await(thread, part);
      if (request->is_active() && state[request->operation].flushes)
        takes_all ? matching.await_flush(thread, request->operation, state) : skip_unexplained(step, state);
    }
  };
  if (const std::optional<Selection>& selection = state[thread].selection; selection && selection->index)
    return await_item(selection->request);
  if (!takes_all && items.size() >= long_array_min && picks_at_once(step, state))
    return await_item(as<Handle>(items[static_cast<std::size_t>(*picked_[index(thread)])]));
  // A some form that returned one request could have returned another in its place.
  if (takes_all || step.call.outcome == Outcome::unfinished || may_split(step.event, state) ||
      (!state.program->select(step.event).completes_all && state.trace().completions(step.call).size() == 1)) {
    for (const std::int64_t item : items) await_item(as<Handle>(item));
    for (auto [entry, end] = deferred_.equal_range(step.event); entry != end; ++entry)
      state.await(thread, entry->second);
    if (!takes_all && !state[thread].awaited.empty()) state[thread].waits_for_any = true;
    return;
  }
  for_each_completed(state.trace(), step.call, await_item);
}

Question Requests::question_of(ThreadId thread, const State& state) const {
  Question question{Freedom::request, state.cursor(thread)};
  std::int64_t position = 0;
  for (const std::int64_t item : state.trace().lists[state.call_of(thread).items]) {
    const Request* request = find(state[thread].process, as<Handle>(item));
    if (request != nullptr && request->is_active() && !state.is_incomplete(request->operation) &&
        !state.is_incomplete(request->second)) {
      question.options.push_back({position, request->operation});
    }
    ++position;
  }
  if (question.options.empty()) return question;
  question.recorded = recorded_request(*state.program, question.event);
  if (!may_split(question.event, state)) return question;
  question.freedom = Freedom::batch;
  question.recorded = position;
  if (std::ranges::all_of(state.trace().completions(state.call_of(thread)),
                          [&](const Completion& done) { return question.offers(done.position); }))
    question.options.insert(question.options.begin(), {position});
  return question;
}

bool Requests::pick(ThreadId thread, State& state) {
  std::optional<std::int64_t>& picked = picked_[index(thread)];
  if (!picked) picked = state.ask(question_of(thread, state));
  return picked.has_value();
}

bool Requests::give_up_waiting(ThreadId thread, State& state) {
  const EventRef event = state.cursor(thread);
  if (!asks_for_completion(semantics(state.call_of(thread).function).action) || state[thread].selecting) return false;
  picked_[index(thread)] =
      may_split(event, state) ? whole_batch(event, state) : recorded_request(*state.program, event).value_or(0);
  state[thread].waits_for_any = true;
  state.wake_if(thread, Phase::blocked);
  return true;
}

bool Requests::fail_poll(ThreadId thread, State& state) {
  if (!may_fail(thread, state) || !give_up_waiting(thread, state)) return false;
  state[thread].failed_poll = true;
  if (state.explores) state.anomalies.note_change();
  return true;
}

bool Requests::ask_for_failure(ThreadId thread, State& state) {
  return may_fail(thread, state) && state.ask(poll_question(thread, state)) && fail_poll(thread, state);
}

void Requests::end_call(const Step& step, State& state) {
  ThreadState& thread = state[step.event.thread];
  for (const OperationId id : thread.awaited) state[id].waiter = ThreadId::none;
  if (!asks_for_completion(step.meaning.action)) {
    for (const OperationId id : thread.awaited) {
      if (state.program->reacts()) note_status(step, state[id], state);
      if (state[id].claimed && step.meaning.action == Action::matched_probe) {
        bind(step, step.call.made, {id}, state);
      } else {
        state.release(id);
      }
    }
  } else if (step.call.outcome != Outcome::empty) {
    end_completion(step, state);
  }
  thread.awaited.clear();
  thread.incomplete = 0;
  thread.waits_for_any = false;
}

void Requests::end_completion(const Step& step, State& state) {
  while (const auto deferred = deferred_.extract(step.event)) state.release(deferred.mapped());
  const std::optional<std::int64_t> picked = std::exchange(picked_[index(step.event.thread)], std::nullopt);
  if (step.call.outcome == Outcome::unfinished || was_refused_a_request(step.call)) return;
  if (step.meaning.action == Action::inspect) {
    // The program goes on to complete the request that it was told of.
    const Freedom freedom = may_split(step.event, state) ? Freedom::batch : Freedom::request;
    if (step.meaning.quantifier != Quantifier::all && picked && picked != recorded_answer({freedom, step.event}, state))
      state.leave_trace(step.event.thread);
    return;
  }
  if (const std::optional<Selection>& selection = state[step.event.thread].selection; selection && selection->index)
    return consume(step, selection->request, state);
  if (step.meaning.quantifier != Quantifier::all && picked &&
      picked != recorded_answer({may_split(step.event, state) ? Freedom::batch : Freedom::request, step.event}, state))
    end_partial_completion(step, *picked, state);
  for_each_completed(state.trace(), step.call, [&](Handle recorded) { consume(step, recorded, state); });
}

// An any or some form returned one request, and not what it did when recorded. Where the two are alike they change
// handles, so that the rest of the trace, which goes on with the one and lets go of the other, still names live
// requests. Otherwise the program must be ready to wait for the rest later, and must not act on them before.
void Requests::end_partial_completion(const Step& step, std::int64_t picked, State& state) {
  const List& items = state.trace().lists[step.call.items];
  const std::vector<Completion> completions = state.trace().completions(step.call);
  const auto request_at = [&](std::size_t position) {
    Request* request = position < items.size() ? table_of(step).find(as<Handle>(items[position])) : nullptr;
    return request != nullptr && request->is_active() ? request : nullptr;
  };
  const auto role_of = [&](const Request* request) {
    return request != nullptr && !request->persistent ? state[request->operation].role : Role::local;
  };
  if (completions.empty()) return;
  state.anomalies.note_change();
  Request* recorded = request_at(completions.front().position);
  Request* other = request_at(static_cast<std::size_t>(picked));
  const Role role = role_of(recorded);
  if (completions.size() == 1 && role == role_of(other) && (role == Role::send || role == Role::receive))
    return std::swap(*recorded, *other);
  const std::optional<Position> later_wait = state.program->select(step.event).later_wait;
  const auto is_answered = [&](const Completion& done) {
    const Request* request = request_at(done.position);
    if (request == nullptr || done.position == picked || !state[request->operation].receives()) return false;
    const Rank source = done.status.source != Rank::none ? done.status.source : state[request->operation].source;
    return state.program->may_reply_to(step.event, source, *later_wait);
  };
  if (!state.explores || !later_wait || std::ranges::any_of(completions, is_answered))
    state.leave_trace(step.event.thread);
}

void Requests::consume(const Step& step, Handle handle, State& state) {
  Request* request = table_of(step).find(handle);
  if (request == nullptr) return;
  const OperationId shown = request->second != OperationId::none ? request->second : request->operation;
  if (state.program->reacts() && shown != OperationId::none) note_status(step, state[shown], state);
  note_fate(step, shown, state);
  for (const OperationId part : request->parts()) {
    if (const auto wait = state.is_incomplete(part) ? state.program->select(step.event).later_wait : std::nullopt) {
      deferred_.emplace(EventRef{step.event.thread, *wait}, part);
    } else {
      state.release(part);
    }
  }
  if (request->persistent) {
    request->operation = OperationId::none;
  } else {
    unbind(step, handle);
  }
}

// The call returns this operation. If its status is not the recorded one, the run's fidelity drops, and the arguments
// that follow that status take the new value.
void Requests::note_status(const Step& step, const Operation& operation, State& state) {
  const Program& program = *state.program;
  const std::optional<Handler> handler = program.select(step.event).handler;
  if (operation.receives() ? !operation.matched : !handler || step.meaning.action != Action::complete) return;
  Status actual{operation.source, operation.tag, operation.recorded_size};
  if (operation.role == Role::send) {
    const std::uint32_t receiver = state.comms.member_of(operation.comm, operation.peer).value_or(0);
    actual.source = state[operation.comm].rank_of(receiver);
  } else if (!operation.receives()) {
    return;
  }

  if (operation.wildcard) {
    const RequestOutcome recorded = program.outcome(operation.origin, operation.part);
    if (recorded.status && (recorded.status->source != actual.source || recorded.status->tag != actual.tag)) {
      // With several statuses at once, no binding says which of the replies follows which.
      const bool replies =
          !handler && recorded.status_seen && program.may_reply_to(step.event, recorded.status->source);
      state.anomalies.lower_fidelity(replies ? Fidelity::guessed : Fidelity::changed);
    }
  }
  if (!handler || state.anomalies.matches_as_recorded()) return;

  const bool differs = actual.source != handler->taken.source || actual.tag != handler->taken.tag;
  if (differs && handler->assigns_work) state.anomalies.lower_fidelity(Fidelity::guessed);
  const HandlerFit fit = differs ? program.handler_fit(step.event, actual) : HandlerFit::known;
  if (fit == HandlerFit::other) {
    const bool chose_sender = operation.wildcard && raw(program.call(operation.origin).receive.peer) < 0 &&
                              !state[step.event.thread].selection;
    if (chose_sender && actual.source == handler->taken.source)
      state.anomalies.note_other_message({Freedom::sender, operation.origin, operation.part, raw(actual.source)});
    state.leave_trace(step.event.thread);
  }
  if (fit == HandlerFit::open) state.anomalies.note_open_handler();
  if (actual != handler->taken && handler->last_use > step.event.position)
    changed_[step.event.thread].push_back({step.event.position, handler->last_use, actual});
}

bool Requests::bears_on(EventRef event) const {
  const auto results = changed_.find(event.thread);
  const auto deferred = deferred_.lower_bound(event);
  return (deferred != deferred_.end() && deferred->first.thread == event.thread) ||
         (results != changed_.end() &&
          std::ranges::any_of(results->second, [&](const Changed& one) { return one.last_use >= event.position; }));
}

void Requests::rebind(EventRef event, Call& call, const Program& program) {
  const auto entry = changed_.find(event.thread);
  if (entry == changed_.end()) return;
  std::vector<Changed>& results = entry->second;
  std::erase_if(results, [&](const Changed& changed) { return changed.last_use < event.position; });
  for (const Binding& binding : program.bindings(event)) {
    const auto changed = std::ranges::find(results, binding.select, &Changed::result);
    if (changed == results.end()) continue;
    using enum Binding::Argument;
    const Status& actual = changed->actual;
    Side& side = binding.argument < receive_peer ? call.send : call.receive;
    const std::int32_t value = binding.field == Binding::Field::source ? raw(actual.source) : raw(actual.tag);
    if (binding.argument == send_peer || binding.argument == receive_peer) {
      side.peer = as<Rank>(value);
    } else if (binding.argument == send_tag || binding.argument == receive_tag) {
      side.tag = as<Tag>(value);
    } else if (const Bytes element = program.trace().types[side.type].size; element > Bytes{}) {
      side.count = static_cast<std::int64_t>((actual.size.count + element.count - 1) / element.count);
    }
  }
  if (results.empty()) changed_.erase(entry);
}

std::uint64_t Requests::fingerprint(const State& state) const {
  std::uint64_t sum = 0;
  for (const auto& [thread, results] : changed_) {
    for (const auto& [result, last_use, actual] : results) {
      if (last_use >= state[thread].position)
        sum += hash_of(thread, result, actual.source, actual.tag, actual.size.count);
    }
  }
  return sum;
}

OperationId Requests::operation_at(ThreadId thread, std::optional<std::int64_t> position, const State& state) const {
  const List& items = state.trace().lists[state.call_of(thread).items];
  if (!position || *position >= std::ssize(items)) return OperationId::none;
  const Request* request = find(state[thread].process, as<Handle>(items[static_cast<std::size_t>(*position)]));
  return request == nullptr ? OperationId::none : request->operation;
}

std::vector<OperationId> Requests::needed_by(ThreadId thread, const State& state) const {
  const bool picks = state[thread].waits_for_any && !state[thread].selecting;
  std::vector<OperationId> needed = picks ? std::vector<OperationId>() : state[thread].awaited;
  for (const Completion& done : picks ? state.trace().completions(state.call_of(thread)) : std::vector<Completion>())
    needed.push_back(operation_at(thread, done.position, state));
  std::erase_if(needed, [&](OperationId id) { return !state.is_incomplete(id); });
  return needed;
}

std::vector<OperationId> Requests::returned_by(ThreadId thread, const State& state) const {
  if (!state[thread].waits_for_any) return state[thread].awaited;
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
      found |= id != OperationId::none && state[id].role == Role::receive && state[id].complete;
  });
  return found;
}

void Requests::list_questions(std::vector<Question>& open, const State& state) const {
  for (std::size_t number = 0; number < state.threads.size(); ++number) {
    const auto thread = as<ThreadId>(number);
    if (state[thread].phase != Phase::blocked || state[thread].selecting) continue;
    if (state[thread].waits_for_any) open.push_back(question_of(thread, state));
    if (state.explores && may_fail(thread, state)) open.push_back(poll_question(thread, state));
  }
}

bool Requests::take(const Choice& choice, State& state) {
  const ThreadId thread = choice.event.thread;
  if (state[thread].phase != Phase::blocked || state[thread].selecting || state.cursor(thread) != choice.event)
    return false;
  if (choice.freedom == Freedom::poll) return choice.answer == poll_fails && fail_poll(thread, state);
  if (!state[thread].waits_for_any || !question_of(thread, state).offers(choice.answer)) return false;
  picked_[index(thread)] = choice.answer;
  state.wake(thread);
  return true;
}

std::optional<std::int64_t> Requests::recorded_answer(const Choice& choice, const State& state) const {
  if (choice.freedom == Freedom::poll) return poll_succeeds;
  return choice.freedom == Freedom::batch ? whole_batch(choice.event, state)
                                          : recorded_request(*state.program, choice.event);
}

// Whoever follows this process's waits finds those that can complete its other requests.
std::vector<ProcessId> Requests::later_sources(const Question& question, const State& state) const {
  const ThreadState& thread = state[question.event.thread];
  return thread.incomplete > 0 ? std::vector{thread.process} : std::vector<ProcessId>();
}

}  // namespace mpirewind::mpi
