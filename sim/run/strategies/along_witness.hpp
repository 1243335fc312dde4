// The listed choices hold, and the recording's elsewhere, as far as they can.
#pragma once

#include "sim/run/strategies/guided.hpp"

namespace mpirewind {

class AlongWitness : public Guided {
 public:
  // `explores` as the run did from which the choices come.
  explicit AlongWitness(const std::vector<Choice>& choices = {}, bool explores = false)
      : Guided(choices), explores_(explores) {}

  bool explores() const override { return explores_; }
  bool unstick(Machine& machine) override {
    if (machine.finished() && !machine.program().reacts()) return false;
    const auto was_not_cancelled = [](const Question& question) { return !question.was_cancelled(); };
    return take_listed_relaxations(machine) || let_earliest_overtake(machine) ||
           answer_open_question(machine, was_not_cancelled) || fail_polls(machine);
  }

 private:
  bool explores_;
};

}  // namespace mpirewind
