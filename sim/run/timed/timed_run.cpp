#include "sim/run/timed/timed_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/program/hash.hpp"
#include "sim/run/timed/unmodelled_time.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t calls_between_reports = 4096;
// Beyond this a replay takes hours, and `check` forecasts the same at once.
constexpr std::uint64_t simulated_calls_max = 2'000'000'000;
// For so long such a run may try to become steady.
constexpr std::uint64_t unsteady_calls_max = 1'000'000;
constexpr std::uint64_t unsteady_rounds_max = 64;

}  // namespace

TimedRun::TimedRun(const RunSpec& spec, Network& network)
    : clock_(&*spec.clock),
      program_(&spec.program),
      library_(spec.library.library),
      placement_(spec.library.placement),
      strategy_(&spec.strategy),
      shuffle_seed_(spec.clock->shuffles ? std::optional(spec.clock->seed) : std::nullopt),
      machine_(spec.program, *this),
      events_(network),
      injector_(spec.clock->faults, *placement_, spec.clock->seed),
      transfers_(events_, injector_, spec.clock->lanes.of_process),
      presence_(machine_, events_, injector_),
      protocols_(events_, transfers_, presence_, *library_, *placement_, spec.clock->lanes.network.fabric),
      one_sided_(machine_, transfers_, presence_, *library_, *placement_),
      bridges_(machine_, events_, transfers_),
      scheduler_(machine_, protocols_, one_sided_, bridges_, *library_, *placement_),
      steady_(machine_, events_, injector_, *clock_),
      approaches_(spec.program.trace().threads.size()) {
  for (const Thread& thread : spec.program.trace().threads) calls_ += thread.events.size();
  machine_.observe(*this);
}

void TimedRun::await_times_of_faults() {
  for (std::size_t fault = 0; fault < injector_.faults().size(); ++fault) {
    events_.if_still_running_at(injector_.faults()[fault].onset.at, [this, fault] {
      if (injector_.reach_time(fault, now())) strike(fault);
    });
  }
}

bool TimedRun::run() {
  await_times_of_faults();
  return events_.run([this] { settle(); });
}

TimedOutcome TimedRun::outcome() const {
  TimedOutcome outcome{steady_.whole_time(last_activity_), digest_,    clock_->faults, injector_.states(),
                       transfers_.undelivered(),           casualties_};
  for (FaultState& state : outcome.fault_states) {
    if (state.began) state.began = steady_.whole_time(*state.began);
    if (state.first_effect) state.first_effect = steady_.whole_time(*state.first_effect);
  }
  for (Casualty& casualty : outcome.casualties) casualty.time = steady_.whole_time(casualty.time);
  if (steady_.skipped_rounds() > 0) {
    outcome.skipped_cycles = steady_.skipped_rounds() * program_->repetition().value().period.size();
    outcome.digest = hash_of(digest_, outcome.skipped_cycles);
  }
  outcome.interrupted = events_.was_stopped();
  return outcome;
}

void TimedRun::report_progress() {
  next_report_ = machine_.steps() + calls_between_reports;
  const std::uint64_t made = std::min(machine_.steps() + steady_.skipped_calls(), calls_);
  const bool may_become_steady =
      steady_.is_possible() && (machine_.steps() < unsteady_calls_max ||
                                steady_.rounds_in_vain() < clock_->skips_after.value_or(0) + unsteady_rounds_max);
  if (program_->repetition() && calls_ - made > simulated_calls_max && !may_become_steady) {
    throw InputError(fmt::format(
        "--cycles: {} cycles are too many calls to replay, as the run is not seen to repeat itself; `check --cycles` "
        "forecasts them",
        format_count(program_->cycles()->count())));
  }
  if (clock_->progress && !clock_->progress(static_cast<double>(made) / static_cast<double>(calls_))) events_.stop();
}

void TimedRun::settle() {
  do {
    machine_.run();
  } while (events_.idle() && !events_.was_stopped() &&
           (presence_.serve_the_rest() || scheduler_.dismiss_stragglers() || answer_deferred() ||
            strategy_->unstick(machine_)));
}

bool TimedRun::admit(Machine& machine, EventRef event) {
  if (machine.steps() >= next_report_) report_progress();
  if (events_.was_stopped() || !strategy_->admit(machine, event)) return false;
  Approach& approach = approaches_[index(event.thread)];
  const ProcessId process = program_->process_of(event.thread);
  if (approach.stage == Approach::Stage::fresh) {
    if (bridges_.is_unlaunched(process) || (!doomed_.empty() && is_stillborn(process))) return false;
    if (steady_.pass(event.thread)) await_times_of_faults();
    event = machine.cursor(event.thread);
    approach = {Approach::Stage::computing, now(), program_->compute_before(event) + approach.unmodelled};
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
  presence_.enter(event);
  bridges_.enter(event);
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
    if (clock_->on_ceiling) std::ranges::for_each(rule.limits, clock_->on_ceiling);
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
}

TimedMessage TimedRun::message_of(OperationId send) const {
  const Operation& message = machine_[send];
  const bool attended = flights_[index(send)].protocol != Protocol::eager;
  return {message.owner, message.peer,   message.size, message.internal ? Tag::none : message.tag,
          attended,      message.origin, send};
}

// The signals of a window are sent as small messages are, but never wait for a receive.
Protocol TimedRun::protocol_of(const Operation& message) const {
  const Protocol usual =
      library_->protocol(placement_->transport(message.owner, message.peer), message.size, message.sending);
  return message.internal && usual == Protocol::rendezvous ? Protocol::eager : usual;
}

// What ends an eager send that had to wait for its receiver. Nothing for those that never do: MPI_Bsend has a buffer of
// its own, and MPI_Ssend waits for more.
EventQueue::Task TimedRun::release_of(OperationId send) {
  const Operation& message = machine_[send];
  if (message.internal || message.mode == SendMode::synchronous || message.mode == SendMode::buffered) return {};
  return [this, send, origin = message.origin] {
    // If a receive had been posted for it, it is over, and its number may be another operation's by now.
    const Operation& operation = machine_[send];
    if (operation.role == Role::send && operation.origin == origin && operation.pending) machine_.complete(send);
  };
}

Departure TimedRun::depart(Machine& /*machine*/, OperationId send) {
  const Operation& message = machine_[send];
  if (index(send) >= flights_.size()) flights_.resize(index(send) + 1);
  Flight& flight = flights_[index(send)];
  flight = {protocol_of(message)};
  digest_ = hash_of(digest_, message.peer, message.size.count);
  if (flight.protocol == Protocol::eager)
    return {.buffered = protocols_.send_eagerly(
                message_of(send), [this, send] { arrive(send); }, release_of(send))};
  flight.offer = protocols_.offer(message_of(send), flight.protocol, [this, send, receiver = message.peer] {
    std::optional<Duration>& known_at = flights_[index(send)].offer.known_at;
    known_at = known_at.value_or(now());
    machine_.reconsider(receiver);
  });
  return {.buffered = flight.protocol == Protocol::detached};
}

bool TimedRun::fetch(Machine& /*machine*/, OperationId send) {
  const Flight& flight = flights_[index(send)];
  if (flight.protocol != Protocol::eager)
    protocols_.fetch(message_of(send), flight.offer, [this, send] { arrive(send); });
  return false;
}

void TimedRun::arrive(OperationId send) {
  const EventRef origin = machine_[send].origin;
  digest_ = hash_of(digest_, now().count(), origin.thread, origin.position);
  flights_[index(send)].offer.known_at = now();
  machine_.deliver(send);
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
    return flights_[index(option.operation)].offer.known_at.value_or(Duration::max());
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
