// Findings from the state in which a machine has stopped. They only read that state, whichever driver led to it.
#pragma once

#include <vector>

#include "replay/report.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// A report with the trace's summary, and with a doubt for each thing that the trace lacks.
Report start_report(const Trace& trace);

// After a run steered by the recording: what did happen.
void explain_recorded(const Machine& machine, Report& report);

// After a what-if or a witness: what would happen. Threads that the driver killed, and transfers that it never
// delivered, get no finding here, nor do those who wait for them; see outline_knot() in explain/hangs.hpp.
void explain_predicted(const Machine& machine, Report& report);

// The deadlocks of a machine in which nothing is forced, graded by its fidelity. None that follows a guess.
std::vector<Finding> predict_deadlocks(const Machine& machine);

// Its collective mismatches, graded likewise if they come after a match that is not as recorded.
std::vector<Finding> graded_mismatches(const Machine& machine);

// Adds the finding unless the report has one of the same cause, in which case the stronger evidence stays.
void add_finding(Report& report, Finding finding);

// Whether calls are missing from the middle of the trace, so that the machine may have paired the wrong ones.
bool has_holes(const Machine& recorded_run);

}  // namespace mpirewind
