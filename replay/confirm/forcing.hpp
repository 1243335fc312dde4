// From a run of the machine to a plan that makes the real program do the same.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "replay/witnesses/witness_run.hpp"

namespace mpirewind {

// Enough to take the program through its branch for a failed poll, and round its loop again.
inline constexpr std::int64_t forced_failures = 2;

Story::Step step_at(const Program& program, const Choice& choice, std::int64_t recorded);
Story story_of(const Program& program, const std::vector<Choice>& choices, const Machine& machine);

struct PlannedRun {
  ForcePlan plan;
  std::multimap<ThreadId, std::size_t> decisive_steps;  // by the thread whose answer they bring about
  bool is_enforceable = true;
};

PlannedRun plan_run(const WitnessRun& run);
// What its thread has done when the run comes to this call, if that is not what it had in the recording.
std::optional<CallsBefore> calls_before(const WitnessRun& run, EventRef event);
// For a failure of this run.
ForcedRunPlan plan_failure(const WitnessRun& run, const Diagnosis& failure);

}  // namespace mpirewind
