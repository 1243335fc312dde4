// From a run of the machine to a plan that makes the real program do the same.
#pragma once

#include "replay/failures/witness_run.hpp"
#include "replay/witness.hpp"

namespace mpirewind {

// For a failure of this run.
Forecast forecast_failure(const WitnessRun& run, const Finding& failure);

// These foretell nothing. They take the real program where the trace does not say what it does.
Forecast follow_lead(const WitnessRun& run);
Forecast follow_failed_poll(const Program& program, EventRef lucky_poll);
Forecast follow_strictest_library(const Trace& trace);

}  // namespace mpirewind
