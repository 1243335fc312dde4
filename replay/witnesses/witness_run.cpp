#include "replay/witnesses/witness_run.hpp"

#include <algorithm>
#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/misfits/misfits.hpp"

namespace mpirewind {

WitnessRun::WitnessRun(const Program& program, const Setup& setup, const std::vector<Choice>& choices)
    : AlongWitness(choices),
      strict_(setup.chosen.portable),
      given_(choices),
      outcome_(run({program, *this, LibraryBehaviour::of(setup.chosen, setup.placement)})) {}

bool WitnessRun::admit(Machine& machine, EventRef /*event*/) { return machine.fidelity() != Fidelity::guessed; }

std::optional<std::int64_t> WitnessRun::choose(const Machine& machine, const Question& question) {
  const std::optional<std::int64_t> answer = AlongWitness::choose(machine, question);
  if (answer && answer == question.recorded) recorded_answers_.push_back(question.with(*answer));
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

std::vector<Diagnosis> WitnessRun::failures() const {
  std::vector<Diagnosis> found;
  for (const Violation& violation : outcome_.machine.anomalies().violations()) {
    std::optional<Diagnosis> diagnosis =
        violation.as_recorded ? std::nullopt : message_misfit(outcome_.machine, violation);
    if (diagnosis) found.push_back(std::move(*diagnosis));
  }
  // The real program would not get as far as a deadlock that follows one of those.
  if (!found.empty() || outcome_.machine.finished()) return found;
  found = predicted_deadlocks(outcome_.machine);
  if (!outcome_.machine.anomalies().mismatches().empty() && !outcome_.machine.anomalies().matches_as_recorded())
    std::ranges::move(collective_mismatches(outcome_.machine), std::back_inserter(found));
  return found;
}

}  // namespace mpirewind
