// Diagnoses from the state in which a machine has stopped, with or without a clock.
#pragma once

#include "models/setup.hpp"
#include "replay/analysis/recorded_run.hpp"
#include "replay/diagnosis/assessment.hpp"

namespace mpirewind {

// With a doubt for each thing that the trace lacks.
Assessment start_assessment(const Program& program);

// What did happen.
void diagnose_recorded_ending(RecordedRun& recorded, const Setup& setup, Assessment& assessment);
// After a what-if or a witness: what would happen. Threads that a fault killed or holds up, and those who wait for
// them, get no diagnosis here.
void diagnose_predicted_ending(const Machine& machine, Assessment& assessment);
// After a run that was interrupted: what has not fitted so far.
void diagnose_unfinished_run(const Machine& machine, Assessment& assessment);

}  // namespace mpirewind
