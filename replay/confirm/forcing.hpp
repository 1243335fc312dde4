// From a run of the machine to a plan that makes the real program do the same.
#pragma once

#include "replay/witnesses/witness.hpp"
#include "replay/witnesses/witness_run.hpp"

namespace mpirewind {

// For a failure of this run.
ForcedRunPlan forecast_failure(const WitnessRun& run, const Finding& failure);

// These foretell nothing. They take the real program where the trace does not say what it does.
ForcedRunPlan follow_lead(const WitnessRun& run);
ForcedRunPlan follow_failed_poll(const Program& program, EventRef lucky_poll);
ForcedRunPlan follow_strictest_library(const Trace& trace);

}  // namespace mpirewind
