// From a run of the machine to a plan that makes the real program do the same.
#pragma once

#include "replay/witnesses/witness_run.hpp"
#include "sim/program/selects/choice_sites.hpp"

namespace mpirewind {

Story story_of(const WitnessRun& run);
// For a failure of this run.
ForcedRunPlan plan_failure(const WitnessRun& run, const Diagnosis& failure);

// These foretell nothing. They take the real program where the trace does not say what it does.
Lead follow_lead(const WitnessRun& run);
Lead follow_failed_poll(const Program& program, EventRef poll);
Lead follow_poll_race(const Program& program, const PollRace& race);
Lead follow_probe_race(const Program& program, const ProbeRace& race);
// An MPI_Waitsome or MPI_Testsome returns only the last of its requests.
Lead follow_split_batch(const Program& program, EventRef batch);
// Puts the send before a cancel that had succeeded, or after one that had failed.
Lead follow_other_cancel(const Program& program, EventRef cancel, EventRef send, bool succeeded);
Lead follow_strictest_library(const Program& program);

}  // namespace mpirewind
