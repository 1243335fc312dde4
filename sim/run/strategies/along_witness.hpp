// The listed choices hold, and the recording's elsewhere, as far as they can.
#pragma once

#include <cstdint>
#include <optional>

#include "sim/run/strategies/guided.hpp"

namespace mpirewind {

class AlongWitness : public Guided {
 public:
  using Guided::Guided;

  bool unstick(Machine& machine) override {
    if (machine.finished() && !machine.program().reacts()) return false;
    const auto was_not_cancelled = [](const Choice& choice, std::optional<std::int64_t> recorded) {
      return choice.freedom != Freedom::sender || recorded != no_answer;
    };
    return take_listed_relaxations(machine) || ungate_earliest(machine) ||
           take_open_choice(machine, was_not_cancelled) || fail_polls(machine);
  }
};

}  // namespace mpirewind
