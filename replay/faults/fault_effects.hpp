#pragma once

#include "replay/report.hpp"
#include "sim/run/run.hpp"

namespace mpirewind {

// After a run with faults, in place of explain_predicted(): which of them fired, and who ends up waiting where because
// of each. The report has its ReplaySummary.
void explain_faulty(const RunOutcome& run, const Placement& placement, Report& report);

// Says what becomes of the job, once the report has all its findings.
void conclude_faulty(const RunOutcome& run, Report& report);

}  // namespace mpirewind
