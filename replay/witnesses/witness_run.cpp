#include "replay/witnesses/witness_run.hpp"

#include <algorithm>

#include "replay/analysis/explain.hpp"
#include "replay/analysis/hangs/misfits.hpp"

namespace mpirewind {

WitnessRun::WitnessRun(const Program& program, const Setup& setup, const std::vector<Choice>& choices)
    : UntimedDriver(setup.chosen, setup.placement, Steering(Steering::Mode::witness, choices)),
      strict_(setup.chosen.portable),
      given_(choices),
      machine_(program, *this) {
  run(machine_);
}

bool WitnessRun::admit(Machine& machine, EventRef /*event*/) { return machine.fidelity() != Fidelity::guessed; }

std::optional<std::int64_t> WitnessRun::choose(const Machine& machine, const Question& question) {
  const std::optional<std::int64_t> answer = UntimedDriver::choose(machine, question);
  if (answer && answer == question.recorded)
    recorded_answers_.push_back({question.freedom, question.event, question.part, *answer});
  return answer;
}

std::vector<Choice> WitnessRun::answers() const {
  std::vector<Choice> all = recorded_answers_;
  all.insert(all.end(), deviations().begin(), deviations().end());
  std::erase_if(all, is_hidden_order);
  return all;
}

bool WitnessRun::has_other_answers() const {
  return std::ranges::any_of(deviations(), [](const Choice& choice) { return choice.freedom != Freedom::lock; });
}

std::vector<Finding> WitnessRun::failures() const {
  std::vector<Finding> findings;
  for (const Violation& violation : machine_.violations()) {
    std::optional<Finding> finding = violation.as_recorded ? std::nullopt : describe_violation(machine_, violation);
    if (finding) findings.push_back(std::move(*finding));
  }
  // The real program would not get as far as a deadlock that follows one of those.
  if (!findings.empty() || machine_.finished()) return findings;
  findings = predict_deadlocks(machine_);
  if (!machine_.mismatches().empty() && !machine_.matches_as_recorded())
    std::ranges::move(graded_mismatches(machine_), std::back_inserter(findings));
  return findings;
}

}  // namespace mpirewind
