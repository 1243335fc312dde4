#include "replay/witnesses/witness_run.hpp"

#include <algorithm>
#include <iterator>
#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/misfits/misfits.hpp"

namespace mpirewind {

namespace {

std::set<Choice> answers_among(const std::vector<Choice>& choices) {
  std::set<Choice> answers;
  std::ranges::remove_copy_if(choices, std::inserter(answers, answers.end()), is_relaxation);
  return answers;
}

}  // namespace

WitnessRun::WitnessRun(const Program& program, const Setup& setup, const std::vector<Choice>& choices, Until until,
                       Observer* observer)
    : AlongWitness(choices, true),
      setup_(setup),
      until_(until),
      given_(choices),
      unmade_(until == Until::choices_made ? answers_among(choices) : std::set<Choice>()),
      outcome_(run({program, *this, LibraryBehaviour::of(setup.chosen, setup.placement),
                    observer == nullptr ? std::vector<Observer*>() : std::vector{observer}})) {}

void WitnessRun::show_to(Observer& observer) const {
  const WitnessRun again(machine().program(), setup_, given_, until_, &observer);
}

bool WitnessRun::admit(Machine& machine, EventRef /*event*/) {
  if (until_ == Until::guess) return machine.fidelity() != Fidelity::guessed;
  for (; noted_ < deviations().size(); ++noted_) unmade_.erase(deviations()[noted_]);
  // A call that has lost its turn is part of the change.
  return !unmade_.empty() || machine.thread_order().has_open_turn();
}

std::optional<std::int64_t> WitnessRun::choose(const Machine& machine, const Question& question) {
  const std::optional<std::int64_t> answer = AlongWitness::choose(machine, question);
  if (answer && answer == question.recorded) unmade_.erase(recorded_answers_.emplace_back(question.with(*answer)));
  return answer;
}

std::vector<Choice> WitnessRun::answers() const {
  std::vector<Choice> all = recorded_answers_;
  all.insert(all.end(), deviations().begin(), deviations().end());
  std::erase_if(all, [](const Choice& choice) { return !is_forcible(choice); });
  return all;
}

bool WitnessRun::has_other_answers() const {
  return std::ranges::any_of(deviations(), [](const Choice& choice) { return !traits_of(choice.freedom).takes_turns; });
}

bool WitnessRun::has_made_its_choices() const {
  std::set<Choice> unmade = answers_among(given_);
  for (const Choice& answer : deviations()) unmade.erase(answer);
  for (const Choice& answer : recorded_answers_) unmade.erase(answer);
  return unmade.empty();
}

std::vector<Diagnosis> WitnessRun::failures() const {
  std::vector<Diagnosis> found;
  for (const Violation& violation : outcome_.machine.anomalies().violations()) {
    std::optional<Diagnosis> diagnosis =
        violation.as_recorded ? std::nullopt : message_misfit(outcome_.machine, violation);
    if (diagnosis) found.push_back(std::move(*diagnosis));
  }
  if (auto crossed = crossed_message(outcome_.machine)) found.push_back(*std::move(crossed));
  if (found.empty() && outcome_.machine.finished() &&
      std::ranges::count(deviations(), Freedom::cancel, &Choice::freedom) > 0) {
    found = unreceived_messages(outcome_.machine);
    for (Diagnosis& left : found) left.grade(Fidelity::changed);
  }
  if (outcome_.machine.finished()) return found;
  // The real program would not get as far as a deadlock that follows one of those.
  const bool has_failed = !found.empty();
  const auto comes_first = [](const Violation& one) { return !one.as_recorded && one.fidelity == Fidelity::exact; };
  if (has_failed && std::ranges::any_of(outcome_.machine.anomalies().violations(), comes_first)) return found;
  for (Diagnosis& deadlock : predicted_deadlocks(outcome_.machine)) {
    if (!has_failed || deadlock.evidence == Evidence::predicted) found.push_back(std::move(deadlock));
  }
  if (has_failed) return found;
  if (!outcome_.machine.anomalies().mismatches().empty() && !outcome_.machine.anomalies().matches_as_recorded())
    std::ranges::move(collective_mismatches(outcome_.machine), std::back_inserter(found));
  return found;
}

}  // namespace mpirewind
