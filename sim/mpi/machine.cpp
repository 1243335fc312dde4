#include "sim/mpi/machine.hpp"

#include <algorithm>

#include "traces/error.hpp"

namespace mpirewind {
namespace {

// A thread that never blocks yields after this many calls, so that its messages do not pile up in memory.
constexpr int calls_per_turn = 1024;

// A rejected call did nothing, unless the library found fault only once it was under way.
bool has_effect(const Call& call, const Semantics& meaning) {
  if (call.outcome != Outcome::rejected) return call.outcome != Outcome::empty;
  if (call.error == ErrorClass::truncate || meaning.action == Action::complete) return true;
  const bool bad_argument = call.error >= ErrorClass::buffer && call.error <= ErrorClass::argument;
  return meaning.pattern != Pattern::none && !bad_argument;
}

}  // namespace

// Passes on what the rules ask and tell, with the machine added. It lives for one run() or take().
class Machine::Callbacks final : public mpi::Environment {
 public:
  explicit Callbacks(Machine& machine) : machine_(machine) {}

  Departure depart(OperationId send) override { return driver().depart(machine_, send); }
  bool fetch(OperationId send) override { return driver().fetch(machine_, send); }
  bool conduct(CollectiveId id, std::uint32_t member) override { return driver().conduct(machine_, id, member); }
  std::optional<std::int64_t> insist(const Question& question) override { return driver().insist(machine_, question); }
  std::optional<std::int64_t> choose(const Question& question) override { return driver().choose(machine_, question); }

  void sent(OperationId send) override { tell(&Observer::sent, send); }
  void queued(OperationId send) override { tell(&Observer::queued, send); }
  void matched(OperationId send, OperationId receive) override { tell(&Observer::matched, send, receive); }
  void posted(OperationId receive) override { tell(&Observer::posted, receive); }
  void probed(OperationId send, OperationId probe) override { tell(&Observer::probed, send, probe); }
  void joined(CollectiveId id, std::uint32_t member) override { tell(&Observer::joined, id, member); }
  void job_started(JobId job, EventRef spawn) override { tell(&Observer::job_started, job, spawn); }

 private:
  Driver& driver() const { return *machine_.driver_; }

  template <typename... Arguments>
  void tell(void (Observer::*event)(const Machine&, Arguments...), Arguments... arguments) const {
    for (Observer* observer : machine_.observers_) (observer->*event)(machine_, arguments...);
  }

  Machine& machine_;
};

Machine::Machine(const Program& program, Driver& driver)
    : driver_(&driver),
      state_(program),
      matching_(program.trace()),
      requests_(program.trace()),
      thread_order_(state_) {}

void Machine::rescale(const Program& program) {
  state_.program = &program;
  state_.operations.rescale(program);
}

void Machine::run() {
  Callbacks callbacks(*this);
  while (state_.threads.any_ready() || !matching_.is_settled()) {
    matching_.settle(state_, callbacks);
    state_.threads.take_ready(round_);
    for (const ThreadId thread : round_) advance(thread, callbacks);
  }
  round_.clear();
}

void Machine::advance(ThreadId thread, mpi::Environment& environment) {
  const ThreadState& now = state_.threads[thread];
  const bool is_ordered = thread_order_.applies_to(thread);
  state_.threads.touch(thread);
  for (int calls = 0; now.phase == Phase::ready; ++calls) {
    if (calls == calls_per_turn) return state_.threads.wake(thread);
    if (!now.inside && !may_enter(thread)) return;
    const EventRef event{thread, now.position};
    const Call& recorded = program().call(event);
    const Semantics& meaning = semantics(recorded.function);
    Call call = recorded;
    if (!changed_results_.empty()) changed_results_.rebind(event, call, program());
    const mpi::Step step{event, now.process, call, meaning};
    if (!now.inside) {
      state_.threads.enter_call(thread, fidelity());
      if (is_ordered) thread_order_.update(thread, state_);
      enter(step, environment);
    }
    if (now.phase != Phase::ready) return;
    if (may_leave(step, environment)) {
      leave(step);
      if (is_ordered) thread_order_.update(thread, state_);
    } else {
      state_.threads.set_phase(thread, Phase::blocked);
    }
    if (is_ordered) thread_order_.wake_next(now.process, state_.threads);
  }
}

bool Machine::may_enter(ThreadId thread) {
  mpi::Threads& threads = state_.threads;
  if (threads[thread].position == program().length(thread)) {
    threads.set_phase(thread, Phase::ended);
  } else if (thread_order_.applies_to(thread) && !thread_order_.may_enter(thread, state_)) {
    threads.set_phase(thread, Phase::awaiting_turn);
  } else {
    // Set first, so that the driver may resume or kill the thread from inside admit().
    threads.set_phase(thread, Phase::held);
    if (!driver_->admit(*this, cursor(thread)) || phase(thread) != Phase::held) return false;
    threads.set_phase(thread, Phase::ready);
    return true;
  }
  return false;
}

void Machine::enter(const mpi::Step& step, mpi::Environment& environment) {
  for (Observer* observer : observers_) observer->entered(*this, step.event, step.call);
  if (step.call.outcome != Outcome::returned && !has_effect(step.call, step.meaning)) return;
  bool explained = true;  // the trace shows what the call's handles and ranks name
  switch (step.meaning.action) {
    case Action::send:
    case Action::receive:
    case Action::send_receive:
    case Action::probe:
    case Action::matched_probe: explained = enter_point_to_point(step, environment); break;
    case Action::matched_receive: explained = enter_matched_receive(step, environment); break;
    case Action::start:
      start_order_.begin(step.event, program());
      for (std::uint32_t part = 0; part < state_.trace().lists[step.call.items].size(); ++part) {
        if (!start_order_.holds_back(step.event.thread, part))
          requests_.start(step, part, 0, matching_, state_, environment);
      }
      break;
    case Action::complete:
    case Action::inspect: requests_.begin_completion(step, state_); break;
    case Action::cancel:
      if (const mpi::Request* one = requests_.find(step.process, step.call.handle); one != nullptr && one->is_active())
        matching_.cancel(one->operation, state_);
      break;
    case Action::attach_buffer: matching_.buffers().attach(step, state_); break;
    case Action::detach_buffer: matching_.buffers().detach(step, state_); break;
    case Action::finalize:
    case Action::collective:
    case Action::derive_comm:
    case Action::group_comm:
    case Action::bridge_comms:
    case Action::merge_comm:
    case Action::spawn:
    case Action::accept:
    case Action::connect:
    case Action::join: explained = enter_collective(step, environment); break;
    case Action::get_parent: state_.comms.get_parent(step); break;
    case Action::window_post:
    case Action::window_start:
    case Action::window_complete:
    case Action::window_wait:
    case Action::window_lock:
    case Action::window_unlock: explained = enter_window(step, environment); break;
    case Action::acquire:
      if (step.meaning.makes == Object::port) connections_.open_port(step);
      break;
    case Action::release:
      if (step.meaning.frees == Object::request) requests_.free(step, state_);
      break;
    case Action::init:
    case Action::abort:
    case Action::window_access:
    case Action::local:
    case Action::unmodelled: requests_.complete_locally(step, step.meaning.action == Action::unmodelled, state_); break;
  }
  if (!explained) requests_.skip_unexplained(step, state_);
}

bool Machine::enter_point_to_point(const mpi::Step& step, mpi::Environment& environment) {
  const Action action = step.meaning.action;
  const Role role = action == Action::send || action == Action::send_receive ? Role::send
                    : action == Action::probe                                ? Role::probe
                                                                             : Role::receive;
  const mpi::MessageArguments arguments = message_arguments(step, role, state_);
  if (!arguments.are_valid(state_.comms)) return false;
  if (step.meaning.form == Form::persistent) {
    requests_.make_persistent(step, arguments);
    return true;
  }
  OperationId second = OperationId::none;
  if (action == Action::send_receive) {
    const mpi::MessageArguments inward = message_arguments(step, Role::receive, state_);
    if (!inward.are_valid(state_.comms)) return false;
    second = matching_.start(inward, step.event, 1, state_, environment);
  }
  requests_.hand_over(step, state_, matching_.start(arguments, step.event, 0, state_, environment), second);
  return true;
}

bool Machine::enter_matched_receive(const mpi::Step& step, mpi::Environment& environment) {
  if (step.call.handle == Handle::null) {
    requests_.hand_over(step, state_, state_.add_complete_operation(step.event));
    return true;
  }
  const OperationId receive = requests_.take_message(step, state_);
  if (receive == OperationId::none) return false;
  mpi::Matching::receive_claimed(receive, step, state_, environment);
  requests_.hand_over(step, state_, receive);
  return true;
}

bool Machine::enter_collective(const mpi::Step& step, mpi::Environment& environment) {
  const std::optional<mpi::CollectivePlace> place = state_.comms.enter_collective(step);
  if (!place || place->comm == CommId::none) return place.has_value();
  const auto [participant, unpaired] = collectives_.enter(step, *place, state_, environment);
  requests_.hand_over(step, state_, participant);
  if (unpaired != CollectiveId::none) {
    connections_.add_side(unpaired, collectives_[unpaired], state_, environment);
    pass_on_connections();
  }
  return true;
}

void Machine::pass_on_connections() {
  for (const auto& [collective, made, first_member] : connections_.take_connected())
    collectives_.connect(collective, made, first_member, state_);
}

bool Machine::enter_window(const mpi::Step& step, mpi::Environment& environment) {
  const mpi::Membership window = state_.comms.membership(step.process, step.call.comm);
  if (window.comm == CommId::none) return false;
  if (step.meaning.action == Action::window_lock) {
    locks_.lock(step, window, state_, environment);
  } else if (step.meaning.action == Action::window_unlock) {
    locks_.unlock(step, window.comm, state_, environment);
  } else {
    epochs_.synchronise(step, window, matching_, state_, environment);
  }
  return true;
}

bool Machine::may_leave(const mpi::Step& step, mpi::Environment& environment) {
  const ThreadId thread = step.event.thread;
  if (state_.threads[thread].waits_for_any) return requests_.pick(thread, state_, environment);
  while (start_order_.has_unstarted(thread)) {
    const auto next = start_order_.next(thread, state_, environment);
    if (!next) return false;
    requests_.start(step, next->part, next->turn, matching_, state_, environment);
  }
  return state_.threads[thread].incomplete == 0;
}

void Machine::leave(const mpi::Step& step) {
  for (Observer* observer : observers_) observer->left(*this, step.event, step.call);
  state_.threads.leave_call(step.event.thread);
  // Nothing follows, and a post-mortem wants to know what the call met.
  if (step.call.outcome == Outcome::unfinished && step.event.position + 1 == program().length(step.event.thread))
    return;
  requests_.end_call(step, changed_results_, state_);
  const Object frees = step.meaning.frees;
  const bool frees_comm = frees == Object::communicator || frees == Object::window || frees == Object::file;
  if (frees_comm && step.call.outcome == Outcome::returned) state_.comms.free(step.process, step.call.comm);
}

void Machine::kill(ProcessId process) {
  for (const ThreadId thread : state_.trace()[process].threads) {
    if (phase(thread) != Phase::ended) state_.threads.set_phase(thread, Phase::dead);
  }
  matching_.kill(process, state_);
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
  const bool receives = operation.role == Role::receive || operation.role == Role::probe;
  const bool unmatched = !operation.matched && !operation.internal;
  if (unmatched && (receives || operation.mode == SendMode::synchronous))
    state_.anomalies.note_unmatched_call(operation.origin);
  if (unmatched && receives) return matching_.abandon(id, state_);
  if (operation.role == Role::lock) locks_.force(id, state_);
  state_.complete(id);
}

bool Machine::fail_poll(ThreadId thread) {
  if (phase(thread) != Phase::blocked || !program().select(cursor(thread)).later_wait || !give_up_waiting(thread))
    return false;
  state_.threads.mark_failed_poll(thread);
  return true;
}

bool Machine::may_ask() const {
  return std::ranges::any_of(rules_of<const mpi::Rules>(*this),
                             [&](const mpi::Rules* rules) { return rules->may_ask(program()); });
}

std::vector<OpenQuestion> Machine::open_questions() const {
  std::vector<OpenQuestion> open;
  for (const mpi::Rules* rules : rules_of<const mpi::Rules>(*this)) {
    if (rules->may_ask(program())) rules->list_questions(open, state_);
  }
  return open;
}

std::optional<Freedom> Machine::relaxation_of(OperationId id) const {
  if (!state_.operations.is_incomplete(id)) return std::nullopt;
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

OperationId Machine::subject_of(const Choice& relaxation) const {
  for (const ThreadId thread : state_.trace()[(*this)[relaxation.event.thread].process].threads) {
    const OperationId found = state_.operations.find_incomplete(awaited(thread), relaxation.event, relaxation.part);
    if (found != OperationId::none) return found;
  }
  return OperationId::none;
}

bool Machine::take(const Choice& choice) {
  if (is_relaxation(choice)) {
    const OperationId subject = subject_of(choice);
    if (relaxation_of(subject) != choice.freedom) return false;
    state_.complete(subject);
    return true;
  }
  Callbacks callbacks(*this);
  const bool taken = std::ranges::any_of(rules_of<mpi::Rules>(*this), [&](mpi::Rules* rules) {
    return rules->asks(choice.freedom) && rules->take(choice, state_, callbacks);
  });
  pass_on_connections();
  return taken;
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
  std::uint64_t sum = state_.threads.fingerprint() + state_.operations.fingerprint(program()) +
                      changed_results_.fingerprint(state_.threads);
  for (const mpi::Rules* rules : rules_of<const mpi::Rules>(*this)) sum += rules->fingerprint(state_);
  return sum;
}

}  // namespace mpirewind
