#include "sim/mpi/machine.hpp"

#include <algorithm>
#include <utility>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

// A thread that never blocks yields after this many calls, so that its messages do not pile up in memory.
constexpr int calls_per_turn = 1024;

// A rejected call did nothing, unless the library found fault only once it was under way.
bool has_effect(const Call& call, const Semantics& meaning) {
  if (call.outcome != Outcome::rejected) return call.outcome != Outcome::empty;
  if (was_made_to_fail(call)) return false;
  if (call.error == ErrorClass::truncate || meaning.action == Action::complete) return true;
  const bool bad_argument = call.error >= ErrorClass::buffer && call.error <= ErrorClass::argument;
  return meaning.pattern != Pattern::none && !bad_argument;
}

// A post and a start only send and receive, and a fence is a collective.
bool has_stages(const Semantics& meaning) {
  return meaning.action == Action::window_lock || meaning.action == Action::window_unlock ||
         meaning.action == Action::window_complete || meaning.action == Action::window_wait ||
         meaning.variant == Variant::flush || meaning.action == Action::spawn;
}

}  // namespace

Machine::Machine(const Program& program, Driver& driver)
    : state_(program, driver),
      matching_(program.trace()),
      requests_(program.trace()),
      persistent_(program.trace()),
      windows_(state_),
      thread_order_(state_) {}

void Machine::rescale(const Program& program) {
  state_.program = &program;
  for (std::size_t slot = 0; slot < state_.operations.slots(); ++slot) {
    Operation& operation = state_[as<OperationId>(slot)];
    operation.size = program.scaled(operation.recorded_size);
  }
}

void Machine::move_beside(const Machine& other) {
  state_.program = other.state_.program;
  state_.comms.stop_sharing();
  state_.anomalies.share_cache_with(other.state_.anomalies);
  collectives_.share_cache_with(other.collectives_);
}

void Machine::run() {
  state_.machine = this;
  while (!state_.ready.empty() || !matching_.is_settled()) {
    matching_.settle(state_);
    round_.swap(state_.ready);
    for (const ThreadId thread : round_) advance(thread);
    round_.clear();
  }
}

std::vector<ThreadId> Machine::take_touched() {
  for (const ThreadId thread : touched_) state_[thread].touched = false;
  return std::exchange(touched_, {});
}

void Machine::advance(ThreadId thread) {
  ThreadState& now = state_[thread];
  const bool is_ordered = thread_order_.applies_to(thread);
  const bool selects = state_.explores && handlers_.may_ask(program());
  if (!std::exchange(now.touched, true)) touched_.push_back(thread);
  for (int calls = 0; now.phase == Phase::ready; ++calls) {
    if (calls == calls_per_turn) return state_.wake(thread);
    if (selects && (!now.inside || now.selecting) && !handlers_.steer(thread, requests_, state_)) return;
    if (!now.inside && !may_enter(thread)) return;
    const EventRef event{thread, now.position};
    const Call& recorded = program().call(event);
    const Semantics& meaning = semantics(recorded.function);
    Call call = recorded;
    if (requests_.has_changed_results()) requests_.rebind(event, call, program());
    if (now.selection && now.selection->sender != Rank::none) call.receive.peer = now.selection->sender;
    const mpi::Step step{event, now.process, call, meaning};
    if (is_ordered) requests_.recall_own(step, state_);
    if (!now.inside) {
      now.inside = true;
      now.fidelity = fidelity();
      now.blind = false;
      ++steps_;
      if (is_ordered) thread_order_.update(thread, state_);
      enter(step);
      now.turn = 0;
    }
    if (now.phase != Phase::ready) return;
    if (may_leave(step)) {
      leave(step);
      if (is_ordered) thread_order_.update(thread, state_);
    } else {
      now.phase = Phase::blocked;
    }
    if (is_ordered) thread_order_.wake_next(now.process, state_);
  }
}

bool Machine::may_enter(ThreadId thread) {
  ThreadState& now = state_[thread];
  if (now.position == program().length(thread)) {
    now.phase = Phase::ended;
    ++ended_;
  } else if (thread_order_.applies_to(thread) && !thread_order_.may_enter(thread, state_)) {
    now.phase = Phase::awaiting_turn;
  } else {
    // Set first, so that the driver may resume or kill the thread from inside admit().
    now.phase = Phase::held;
    if (!state_.driver->admit(*this, cursor(thread)) || phase(thread) != Phase::held) return false;
    now.phase = Phase::ready;
    return true;
  }
  return false;
}

void Machine::enter(const mpi::Step& step) {
  state_.tell(&Observer::entered, step.event, step.call);
  if (step.call.outcome != Outcome::returned && !has_effect(step.call, step.meaning)) return;
  if (!has_stages(step.meaning)) return take_effect(step);
  state_[step.event.thread].stage = Stage::effect;
  state_.driver->prepare(*this, step);
  pass_stages(step);
}

void Machine::pass_stages(const mpi::Step& step) {
  ThreadState& now = state_[step.event.thread];
  if (now.stage == Stage::effect && now.incomplete == 0) {
    for (const OperationId transfer : now.awaited) state_.release(transfer);
    now.awaited.clear();
    now.stage = Stage::conclusion;
    take_effect(step);
  }
  if (now.stage == Stage::conclusion && now.incomplete == 0) {
    now.stage = Stage::none;
    state_.driver->conclude(*this, step);
  }
}

void Machine::take_effect(const mpi::Step& step) {
  windows_.take_lazy_locks(step, state_);
  bool explained = true;  // the trace shows what the call's handles and ranks name
  switch (step.meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::partitioned_send:
    case Action::partitioned_receive:
    case Action::probe:
    case Action::matched_probe: explained = enter_point_to_point(step); break;
    case Action::matched_receive: explained = enter_matched_receive(step); break;
    case Action::start:
      start_order_.begin(step.event, program());
      for (std::uint32_t part = 0; part < state_.trace().lists[step.call.items].size(); ++part) {
        if (!start_order_.holds_back(step.event.thread, part)) start(step, part, 0);
      }
      break;
    case Action::complete:
    case Action::inspect: requests_.begin_completion(step, matching_, state_); break;
    case Action::generalised:
      requests_.hand_over(step, state_, state_.add({.pending = true, .peer = step.process}, step.event));
      break;
    case Action::mark_ready: persistent_.mark_ready(step, requests_, matching_, state_); break;
    case Action::cancel:
      if (const mpi::Request* one = requests_.find(step.process, step.call.handle); one != nullptr && one->is_active())
        matching_.cancel(step.event.thread, one->operation, state_);
      break;
    case Action::attach_buffer: matching_.attach_buffer(step, state_); break;
    case Action::detach_buffer:
      step.meaning.form == Form::blocking ? matching_.detach_buffer(step, state_)
                                          : requests_.hand_over(step, state_, matching_.start_flush(step, state_));
      break;
    case Action::finalize:
    case Action::collective:
    case Action::derive_comm:
    case Action::group_comm:
    case Action::bridge_comms:
    case Action::merge_comm:
    case Action::spawn:
    case Action::accept:
    case Action::connect:
    case Action::join: explained = enter_collective(step); break;
    case Action::get_parent: state_.comms.get_parent(step); break;
    case Action::window_post:
    case Action::window_start:
    case Action::window_complete:
    case Action::window_wait:
    case Action::window_lock:
    case Action::window_unlock: explained = windows_.enter(step, matching_, state_); break;
    case Action::acquire:
      if (step.meaning.makes == Object::port) collectives_.open_port(step);
      break;
    case Action::release:
      if (step.meaning.frees == Object::request) requests_.free(step, state_);
      break;
    case Action::window_access: enter_access(step); break;
    case Action::init:
    case Action::abort:
    case Action::local:
    case Action::unmodelled: requests_.complete_locally(step, step.meaning.action == Action::unmodelled, state_); break;
  }
  if (step.meaning.variant == Variant::closes_session) close_session(step);
  if (!explained) requests_.skip_unexplained(step, state_);
}

void Machine::enter_access(const mpi::Step& step) {
  const OperationId transfer = state_.driver->access(*this, step);
  if (transfer == OperationId::none) return requests_.complete_locally(step, /*opaque=*/false, state_);
  state_[transfer].held = true;
  requests_.hand_over(step, state_, transfer);
}

bool Machine::enter_point_to_point(const mpi::Step& step) {
  const Action action = step.meaning.action;
  const bool sends = action == Action::send || action == Action::send_receive || action == Action::partitioned_send;
  const Role role = sends ? Role::send : action == Action::probe ? Role::probe : Role::receive;
  const auto message = message_of(step, role, role == Role::send ? step.call.send : step.call.receive, state_);
  if (!message) return false;
  if (step.meaning.form == Form::persistent) {
    persistent_.make_message(step, *message, requests_, state_);
    return true;
  }
  OperationId second = OperationId::none;
  if (action == Action::send_receive) {
    const auto inward = message_of(step, Role::receive, step.call.receive, state_);
    if (!inward) return false;
    second = matching_.start(*inward, step.event, 1, state_);
  }
  requests_.hand_over(step, state_, matching_.start(*message, step.event, 0, state_), second);
  return true;
}

bool Machine::enter_matched_receive(const mpi::Step& step) {
  if (step.call.handle == Handle::null) {
    requests_.hand_over(step, state_, state_.add_complete(step.event));
    return true;
  }
  const OperationId receive = requests_.take_message(step, state_);
  if (receive == OperationId::none) return false;
  mpi::Matching::receive_claimed(receive, step, state_);
  requests_.hand_over(step, state_, receive);
  return true;
}

void Machine::close_session(const mpi::Step& step) {
  if (raw(step.call.handle) >= 0) matching_.detach_buffer(step, state_);
  std::uint32_t part = 0;
  for (const mpi::CollectivePlace& place : state_.comms.close_session(step))
    state_.await(step.event.thread, collectives_.enter(step, place, step.event, part++, state_));
}

bool Machine::enter_collective(const mpi::Step& step) {
  const std::optional<mpi::CollectivePlace> place = state_.comms.enter_collective(step);
  if (!place || place->comm == CommId::none) return place.has_value();
  if (step.meaning.form != Form::persistent) {
    requests_.hand_over(step, state_, collectives_.enter(step, *place, step.event, 0, state_));
    return true;
  }
  persistent_.make_collective(step, *place, requests_);
  if (place->round == 0) state_.await(step.event.thread, collectives_.enter(step, *place, step.event, 0, state_));
  return true;
}

void Machine::start(const mpi::Step& step, std::uint32_t part, std::uint16_t turn) {
  persistent_.start(step, part, turn, requests_, matching_, collectives_, state_);
}

bool Machine::may_leave(const mpi::Step& step) {
  const ThreadId thread = step.event.thread;
  if (state_[thread].stage != Stage::none) pass_stages(step);
  const auto fails = [&] { return state_.explores && requests_.ask_for_failure(thread, state_); };
  if (state_[thread].waits_for_any) return requests_.pick(thread, state_) || fails();
  if (step.meaning.action == Action::cancel) return !matching_.is_cancelling(thread);
  while (start_order_.has_unstarted(thread)) {
    const auto next = start_order_.next(thread, state_);
    if (!next) return false;
    start(step, next->part, next->turn);
  }
  return state_[thread].incomplete == 0 || fails();
}

void Machine::leave(const mpi::Step& step) {
  state_.tell(&Observer::left, step.event, step.call);
  ThreadState& now = state_[step.event.thread];
  now.inside = false;
  now.stage = Stage::none;
  now.was_blind |= now.blind;
  ++now.position;
  // Nothing follows, and a post-mortem wants to know what the call met.
  if (step.call.outcome == Outcome::unfinished && now.position == program().length(step.event.thread)) return;
  requests_.end_call(step, state_);
  now.selection.reset();
  const Object frees = step.meaning.frees;
  const bool frees_comm = frees == Object::communicator || frees == Object::window || frees == Object::file;
  if (frees_comm && step.call.outcome == Outcome::returned) state_.comms.free(step);
}

void Machine::repeat(std::span<const Position> positions, const mpi::CollectiveCounts& collectives,
                     std::uint64_t times) {
  for (std::size_t thread = 0; thread < thread_count(); ++thread) {
    const Position skipped = times * (state_.threads[thread].position - positions[thread]);
    state_.threads[thread].position += skipped;
    steps_ += skipped;
  }
  count_skipped_collectives(collectives, times);
}

void Machine::kill(ProcessId process) {
  for (const ThreadId thread : state_.trace()[process].threads) {
    if (phase(thread) != Phase::ended) state_[thread].phase = Phase::dead;
  }
  matching_.kill(process, state_);
}

OperationId Machine::begin_transfer(EventRef call, ProcessId peer, OperationId follows) {
  const OperationId transfer = state_.add(
      {.role = Role::transfer, .matched = true, .internal = true, .held = false, .pending = true, .peer = peer}, call);
  state_[transfer].partner = follows == OperationId::none ? transfer : follows;
  return transfer;
}

void Machine::await(OperationId transfer) {
  const EventRef call = state_[transfer].origin;
  if (cursor(call.thread) != call) return;
  state_[transfer].held = true;
  state_.await(call.thread, transfer);
}

bool Machine::overrule(ThreadId thread) {
  const auto is_broken = [this](OperationId id) { return collectives_.is_broken((*this)[id]); };
  if (phase(thread) != Phase::blocked || std::ranges::any_of(awaited(thread), is_broken)) return false;
  for (const OperationId id : requests_.needed_by(thread, state_)) overrule(id);
  return !(*this)[thread].waits_for_any || give_up_waiting(thread);
}

void Machine::overrule(OperationId id) {
  const Operation& operation = (*this)[id];
  if (operation.complete) return;
  const bool unmatched = !operation.matched && !operation.internal;
  if (unmatched && (operation.receives() || operation.mode == SendMode::synchronous))
    state_.anomalies.note_unmatched_call(operation.origin);
  if (unmatched && operation.receives()) return matching_.abandon(id, state_);
  if (operation.role == Role::local) state_.anomalies.note_unmatched_call(operation.origin);
  if (operation.role == Role::lock) windows_.force_lock(id, state_);
  state_.complete(id);
}

bool Machine::may_ask() const {
  return std::ranges::any_of(rules_of<const mpi::Rules>(*this),
                             [&](const mpi::Rules* rules) { return rules->may_ask(program()); });
}

std::vector<Question> Machine::open_questions() const {
  state_.machine = const_cast<Machine*>(this);  // NOLINT(*-const-cast): listing changes nothing
  std::vector<Question> open;
  for (const mpi::Rules* rules : rules_of<const mpi::Rules>(*this)) {
    const bool is_on = state_.explores || (rules != &handlers_ && rules != &thread_order_);
    if (is_on && rules->may_ask(program())) rules->list_questions(open, state_);
  }
  std::erase_if(open, [](const Question& question) { return question.options.empty(); });
  return open;
}

std::optional<Freedom> Machine::relaxation_of(OperationId id) const {
  if (!state_.is_incomplete(id)) return std::nullopt;
  for (const mpi::Rules* rules : rules_of<const mpi::Rules>(*this)) {
    if (const auto freedom = rules->relaxation_of((*this)[id], state_)) return freedom;
  }
  return std::nullopt;
}

std::vector<Choice> Machine::relaxations(ThreadId thread) const {
  std::vector<Choice> choices;
  if (phase(thread) != Phase::blocked) return choices;
  for (const OperationId id : awaited(thread)) {
    if (const auto freedom = relaxation_of(id)) choices.push_back({*freedom, (*this)[id].origin, (*this)[id].part});
  }
  return choices;
}

std::vector<Choice> Machine::needed_relaxations(ThreadId thread) const {
  std::vector<Choice> choices = relaxations(thread);
  if (choices.empty() || !(*this)[thread].waits_for_any) return choices;
  const std::vector<OperationId> needed = requests_.needed_by(thread, state_);
  std::erase_if(choices, [&](const Choice& choice) { return std::ranges::count(needed, subject_of(choice)) == 0; });
  return choices;
}

std::optional<Choice> Machine::overtaking(ThreadId thread) const {
  if (!thread_order_.applies_to(thread) || !thread_order_.may_overtake(thread, requests_, state_)) return std::nullopt;
  return Choice{Freedom::overtake, cursor(thread)};
}

OperationId Machine::subject_of(const Choice& relaxation) const {
  for (const ThreadId thread : state_.trace()[(*this)[relaxation.event.thread].process].threads) {
    const OperationId found = state_.find_incomplete(awaited(thread), relaxation);
    if (found != OperationId::none) return found;
  }
  return OperationId::none;
}

bool Machine::take(const Choice& choice) {
  if (choice.freedom == Freedom::overtake)
    return cursor(choice.event.thread) == choice.event && overtake(choice.event.thread);
  if (is_relaxation(choice)) {
    const OperationId subject = subject_of(choice);
    if (relaxation_of(subject) != choice.freedom) return false;
    state_.complete(subject);
    return true;
  }
  state_.machine = this;
  return std::ranges::any_of(rules_of<mpi::Rules>(*this), [&](mpi::Rules* rules) {
    return rules->asks(choice.freedom) && rules->take(choice, state_);
  });
}

std::optional<std::int64_t> Machine::recorded_answer(const Choice& choice) const {
  return is_relaxation(choice) ? std::nullopt : owner_of(choice.freedom).recorded_answer(choice, state_);
}

const mpi::Rules& Machine::owner_of(Freedom freedom) const {
  const auto all = rules_of<const mpi::Rules>(*this);
  const auto* const owner = std::ranges::find_if(all, [&](const mpi::Rules* rules) { return rules->asks(freedom); });
  ensure(owner != all.end(), "some class asks the questions of each freedom");
  return **owner;
}

std::uint64_t Machine::fingerprint() const {
  std::uint64_t sum = state_.fingerprint();
  for (const mpi::Rules* rules : rules_of<const mpi::Rules>(*this)) sum += rules->fingerprint(state_);
  return sum;
}

}  // namespace mpirewind
