#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "models/setup.hpp"
#include "replay/diagnosis/diagnosis.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/along_witness.hpp"

namespace mpirewind {

// One run without a clock that makes the given choices and is otherwise as recorded, as far as the trace can say.
class WitnessRun : private AlongWitness {
 public:
  // How far it goes.
  enum class Until : std::uint8_t { guess, choices_made };

  WitnessRun(const Program& program, const Setup& setup, const std::vector<Choice>& choices, Until until = Until::guess,
             Observer* observer = nullptr);
  WitnessRun(const WitnessRun&) = delete;
  WitnessRun& operator=(const WitnessRun&) = delete;
  ~WitnessRun() override = default;

  const Machine& machine() const { return outcome_.machine; }
  const std::vector<Choice>& given() const { return given_; }
  // The same run once more.
  void show_to(Observer& observer) const;
  // Whether nothing is buffered but what is given.
  bool is_strict() const { return setup_.chosen.portable; }
  // Every answer that it got and that a real run can be given, and all those that were not as recorded, which includes
  // what the given ones entail.
  std::vector<Choice> answers() const;
  using AlongWitness::deviations;
  // Whether any of those is known to differ from the recording, which the order of locks is not.
  bool has_other_answers() const;
  // Whether it got all the answers that were given.
  bool has_made_its_choices() const;

  // In steps of a search.
  std::uint64_t cost() const { return outcome_.machine.steps() + given_.size() + 32 * outcome_.machine.thread_count(); }

  // Those that the recorded run does not have.
  std::vector<Diagnosis> failures() const;

 private:
  bool admit(Machine& machine, EventRef event) override;
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override;

  const Setup& setup_;
  Until until_;
  std::vector<Choice> given_;
  std::set<Choice> unmade_;  // of the given answers, if the run ends with them
  std::size_t noted_ = 0;    // deviations
  std::vector<Choice> recorded_answers_;
  RunOutcome outcome_;
};

}  // namespace mpirewind
