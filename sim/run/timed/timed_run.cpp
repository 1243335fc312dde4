// The timed driver's messages, and its answers to the machine's questions.
#include "sim/run/timed/timed_run.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind {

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
  TimedOutcome outcome{last_activity_, digest_, injector_.faults(), {}, transfers_.stranded(), casualties_};
  for (std::size_t fault = 0; fault < outcome.faults.size(); ++fault)
    outcome.fault_states.push_back(injector_.state(fault));
  return outcome;
}

void TimedRun::settle() {
  do {
    machine_.run();
  } while (events_.idle() && (scheduler_.dismiss_stragglers() || answer_deferred() || strategy_->unstick(machine_)));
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
  flight = {message.internal ? Protocol::eager : library_->protocol(transport, message.size)};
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
  std::vector<Option> known(question.options.begin(), question.options.end());
  std::erase_if(known, [&](const Option& option) { return known_at(option) > now(); });
  std::ranges::stable_sort(known, {}, known_at);
  Question narrowed = question;
  narrowed.options = known;
  return strategy_->choose(machine, narrowed);
}

bool TimedRun::is_deferred(const Question& question) const {
  return shuffle_seed_ &&
         hash_of(*shuffle_seed_, question.event.thread, question.event.position, question.part) % 2 == 0 &&
         !unbound_.insist(machine_, question);
}

bool TimedRun::answer_deferred() {
  if (!shuffle_seed_) return false;
  const auto question_of = [this](const Choice& choice) {
    return Question{choice.freedom, choice.event, choice.part, {}, machine_.recorded_answer(choice)};
  };
  std::vector<Choice> choices;
  for (const OpenQuestion& open : machine_.open_questions()) {
    if (!is_deferred(question_of(open.name))) continue;
    for (const std::int64_t answer : open.answers) choices.push_back(open.with(answer));
  }
  if (choices.empty()) return false;
  const auto first = static_cast<std::ptrdiff_t>(hash_of(*shuffle_seed_, digest_) % choices.size());
  std::rotate(choices.begin(), choices.begin() + first, choices.end());
  return std::ranges::any_of(choices, [&](const Choice& choice) {
    const Option only{choice.answer};
    Question question = question_of(choice);
    question.options = {&only, 1};
    return strategy_->choose(machine_, question) && machine_.take(choice);
  });
}

}  // namespace mpirewind
