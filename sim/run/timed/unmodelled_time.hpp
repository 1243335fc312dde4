#pragma once

#include "sim/program/program.hpp"
#include "sim/run/timed/one_sided.hpp"

namespace mpirewind {

// What the model gives no time of its own takes its recorded time: local calls such as file access, and the work
// between failed polls. Polls with no work between them are a wait, which the call after them stands for.
inline Duration unmodelled_time(const Program& program, EventRef event) {
  const Call& call = program.call(event);
  if (call.outcome == Outcome::empty) {
    const Timing timing = program.timing(event);
    return timing.worked || timing.repeats == 1 ? timing.duration : Duration{};
  }
  const Action action = semantics(call.function).action;
  const bool local =
      action == Action::local || action == Action::unmodelled || action == Action::acquire || action == Action::release;
  return local && !has_window_traffic(call) ? program.timing(event).duration : Duration{};
}

}  // namespace mpirewind
