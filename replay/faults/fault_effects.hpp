#pragma once

#include "replay/diagnosis/assessment.hpp"
#include "sim/run/run.hpp"

namespace mpirewind {

// After a run with faults, in place of diagnose_predicted_ending(): which of them fired, and who ends up waiting where
// because of each. The assessment has its ReplaySummary.
void diagnose_faulty_ending(const RunOutcome& run, const Placement& placement, Assessment& assessment);
// Says what becomes of the job, once the assessment is resolved.
void conclude_faulty(const RunOutcome& run, Assessment& assessment);

}  // namespace mpirewind
