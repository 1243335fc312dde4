#include "sim/run/timed/timed_run.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

// What the model gives no time of its own takes its recorded time: local calls such as file access, and the work
// between failed polls. Polls with no work between them are a wait, which the call after them stands for.
Duration unmodelled_time(const Program& program, EventRef event) {
  const Call& call = program.call(event);
  if (call.outcome == Outcome::empty) {
    const Timing timing = program.timing(event);
    return timing.worked || timing.repeats == 1 ? timing.duration : Duration{};
  }
  const Action action = semantics(call.function).action;
  const bool local = action == Action::local || action == Action::unmodelled || action == Action::acquire ||
                     action == Action::release || action == Action::window_access;
  return local ? program.timing(event).duration : Duration{};
}

// The launcher needs as long to start a job as the root's spawn took, and some time even where the trace has none.
// Without that a parent would outrun all its children.
Duration launch_time(const Program& program, EventRef event) {
  const Call& call = program.call(event);
  if (semantics(call.function).action != Action::spawn || call.items == ListId::none) return {};
  return std::max<Duration>(program.timing(event).duration, std::chrono::milliseconds(1));
}

}  // namespace

TimedRun::TimedRun(const RunSpec& spec, Network& network)
    : program_(&spec.program),
      library_(spec.library.library),
      placement_(spec.library.placement),
      strategy_(&spec.strategy),
      shuffle_seed_(spec.clock->shuffles ? std::optional(spec.clock->seed) : std::nullopt),
      machine_(spec.program, *this),
      events_(network),
      injector_(spec.clock->faults, *placement_, spec.clock->seed),
      transfers_(events_, injector_, spec.clock->lanes.of_process),
      scheduler_(machine_, transfers_, *library_, *placement_),
      approaches_(spec.program.trace().threads.size()),
      unacknowledged_(placement_->process_count()),
      ceiling_listener_(spec.clock->on_ceiling) {
  machine_.observe(*this);
}

bool TimedRun::run() {
  for (std::size_t fault = 0; fault < injector_.faults().size(); ++fault) {
    events_.if_still_running_at(injector_.faults()[fault].onset.at, [this, fault] {
      if (injector_.reach_time(fault, now())) strike(fault);
    });
  }
  return events_.run([this] { settle(); });
}

TimedOutcome TimedRun::outcome() const {
  TimedOutcome outcome{last_activity_, digest_, injector_.faults(), {}, transfers_.undelivered(), casualties_};
  for (std::size_t fault = 0; fault < outcome.faults.size(); ++fault)
    outcome.fault_states.push_back(injector_.state(fault));
  return outcome;
}

void TimedRun::settle() {
  do {
    machine_.run();
  } while (events_.idle() && (scheduler_.dismiss_stragglers() || answer_deferred() || strategy_->unstick(machine_)));
}

bool TimedRun::admit(Machine& machine, EventRef event) {
  if (!strategy_->admit(machine, event)) return false;
  Approach& approach = approaches_[index(event.thread)];
  const ProcessId process = program_->process_of(event.thread);
  if (approach.stage == Approach::Stage::fresh) {
    if (!doomed_.empty() && is_stillborn(process)) return false;
    approach = {Approach::Stage::computing, now(),
                program_->compute_before(event) + approach.unmodelled + launch_time(*program_, event)};
  }
  if (!finish_work(event)) return false;
  if (approach.stage == Approach::Stage::computing && !injector_.faults().empty()) {
    approach = {Approach::Stage::at_the_call, now()};
    for (const std::size_t fault : injector_.reach_call(process, event, program_->call(event), now())) strike(fault);
    if (transfers_.is_dead(process) || !finish_work(event)) return false;
  }
  approach = {.unmodelled = unmodelled_time(*program_, event)};
  last_activity_ = now();
  digest_ = hash_of(digest_, now().count(), event.thread);
  acknowledge(process);
  return true;
}

// True if the thread's work is done. Otherwise it is resumed when that seems due, and this is asked again.
bool TimedRun::finish_work(EventRef event) {
  const Approach& approach = approaches_[index(event.thread)];
  const ProcessId process = program_->process_of(event.thread);
  const FinishTime end = injector_.end_of_work(process, approach.since, approach.work);
  if (!end.time) {
    casualties_.push_back({process, end.fault, injector_.state(end.fault).began.value_or(now()), event,
                           approach.stage == Approach::Stage::at_the_call});
    return false;
  }
  if (*end.time <= now()) return true;
  events_.at(*end.time, [this, thread = event.thread] { machine_.resume(thread); });
  return false;
}

void TimedRun::strike(std::size_t fault) {
  const Fault& rule = injector_.faults()[fault];
  if (rule.kind() == FaultKind::ceiling) {
    injector_.count_effect(fault, now());
    if (ceiling_listener_) std::ranges::for_each(rule.limits, ceiling_listener_);
  } else if (rule.kind() == FaultKind::crash) {
    kill(rule.process, fault);
  } else if (fails_call(rule.kind())) {
    // The trace holds no path for the error, and the default handler ends the process (MPI 3.1, section 8.3).
    kill(program_->process_of(injector_.state(fault).call.thread), fault);
  } else if (rule.kind() == FaultKind::node_loss) {
    for (std::size_t number = 0; number < placement_->process_count(); ++number) {
      const auto process = as<ProcessId>(number);
      if (placement_->node_of(process) == rule.nodes.front()) kill(process, fault);
    }
  }
}

void TimedRun::kill(ProcessId process, std::size_t fault) {
  const std::vector<ThreadId>& threads = program_->trace()[process].threads;
  const auto lives = [this](ThreadId thread) {
    const Phase phase = machine_.phase(thread);
    return phase != Phase::ended && phase != Phase::dead && phase != Phase::unspawned;
  };
  if (machine_.phase(threads.front()) == Phase::unspawned) doomed_.emplace(process, fault);
  const ThreadId caller = injector_.state(fault).call.thread;
  const bool own_call = std::ranges::find(threads, caller) != threads.end();
  const auto thread = own_call ? std::ranges::find(threads, caller) : std::ranges::find_if(threads, lives);
  if (thread == threads.end() || !lives(*thread)) return;
  casualties_.push_back(
      {process, fault, now(), machine_.cursor(*thread), own_call || machine_.phase(*thread) == Phase::blocked});
  injector_.count_effect(fault, now());
  transfers_.bury(process);
  machine_.kill(process);
  last_activity_ = now();
}

bool TimedRun::is_stillborn(ProcessId process) {
  const auto doom = doomed_.find(process);
  if (doom != doomed_.end()) kill(process, doom->second);
  return doom != doomed_.end();
}

void TimedRun::left(const Machine& /*machine*/, EventRef event, const Call& /*call*/) {
  last_activity_ = now();
  digest_ = hash_of(digest_, now().count(), event.thread, event.position);
  if (event.position + 1 == program_->length(event.thread)) acknowledge(program_->process_of(event.thread));
}

TimedMessage TimedRun::message_of(OperationId send) const {
  const Operation& message = machine_[send];
  const bool attended = flights_[index(send)].protocol != Protocol::eager;
  return {message.owner, message.peer,   message.size, message.internal ? Tag::none : message.tag,
          attended,      message.origin, send};
}

Departure TimedRun::depart(Machine& /*machine*/, OperationId send) {
  const Operation& message = machine_[send];
  const Transport transport = placement_->transport(message.owner, message.peer);
  if (index(send) >= flights_.size()) flights_.resize(index(send) + 1);
  Flight& flight = flights_[index(send)];
  flight = {message.internal ? Protocol::eager : library_->protocol(transport, message.size, message.sending)};
  digest_ = hash_of(digest_, message.peer, message.size.count);
  flight.clearance = transfers_.clear(message_of(send));

  if (flight.protocol != Protocol::eager) {
    flight.known_at = transfers_.announcement(message_of(send), flight.clearance);
    if (flight.known_at > now())
      events_.at(*flight.known_at, [this, peer = message.peer] { machine_.reconsider(peer); });
    return {.buffered = flight.protocol == Protocol::detached};
  }
  move(send);
  const bool needs_receiver = message.mode != SendMode::synchronous &&
                              message.size > library_->channel(transport).inline_limit && is_away(message.peer);
  if (needs_receiver) unacknowledged_[index(message.peer)].push_back({send, message.origin});
  return {.buffered = !needs_receiver};
}

bool TimedRun::fetch(Machine& /*machine*/, OperationId send) {
  if (flights_[index(send)].protocol != Protocol::eager) move(send);
  return false;
}

void TimedRun::move(OperationId send) {
  transfers_.move(message_of(send), flights_[index(send)].clearance, [this, send] {
    const EventRef origin = machine_[send].origin;
    digest_ = hash_of(digest_, now().count(), origin.thread, origin.position);
    flights_[index(send)].known_at = now();
    machine_.deliver(send);
  });
}

// Whether no thread of the process is inside MPI, nor about to be.
bool TimedRun::is_away(ProcessId process) const {
  return std::ranges::all_of(program_->trace()[process].threads, [&](ThreadId thread) {
    return machine_.phase(thread) == Phase::held || machine_.phase(thread) == Phase::dead;
  });
}

void TimedRun::acknowledge(ProcessId process) {
  for (const Unacknowledged& waiting : unacknowledged_[index(process)]) {
    // If a receive had been posted for it, it is over, and its number may be another operation's by now.
    const Operation& operation = machine_[waiting.send];
    if (operation.role == Role::send && operation.origin == waiting.origin && operation.pending)
      machine_.complete(waiting.send);
  }
  unacknowledged_[index(process)].clear();
}

bool TimedRun::conduct(Machine& /*machine*/, CollectiveId collective, std::uint32_t member) {
  return scheduler_.conduct(collective, member);
}

std::optional<std::int64_t> TimedRun::insist(const Machine& machine, const Question& question) {
  return strategy_->insist(machine, question);
}

std::optional<std::int64_t> TimedRun::choose(const Machine& machine, const Question& question) {
  if (is_deferred(question)) return std::nullopt;
  if (question.freedom != Freedom::sender) return strategy_->choose(machine, question);
  const auto known_at = [this](const Option& option) {
    return flights_[index(option.operation)].known_at.value_or(Duration::max());
  };
  Question narrowed = question;
  std::erase_if(narrowed.options, [&](const Option& option) { return known_at(option) > now(); });
  std::ranges::stable_sort(narrowed.options, {}, known_at);
  return strategy_->choose(machine, narrowed);
}

bool TimedRun::is_deferred(const Question& question) const {
  return shuffle_seed_ &&
         hash_of(*shuffle_seed_, question.event.thread, question.event.position, question.part) % 2 == 0 &&
         !unbound_.insist(machine_, question);
}

bool TimedRun::answer_deferred() {
  if (!shuffle_seed_) return false;
  std::vector<Question> choices;  // with one option each
  for (const Question& open : machine_.open_questions()) {
    if (!is_deferred(open)) continue;
    for (const Option& option : open.options)
      choices.push_back({open.freedom, open.event, open.part, {option}, open.recorded});
  }
  if (choices.empty()) return false;
  const auto first = static_cast<std::ptrdiff_t>(hash_of(*shuffle_seed_, digest_) % choices.size());
  std::rotate(choices.begin(), choices.begin() + first, choices.end());
  return std::ranges::any_of(choices, [&](const Question& one) {
    return strategy_->choose(machine_, one) && machine_.take(one.first_choice());
  });
}

}  // namespace mpirewind
