// What is said of a job that is running, and of one that was forced.
#pragma once

#include <string>

#include "replay/confirm/confirmation.hpp"
#include "replay/tasks/liveness.hpp"
#include "replay/witnesses/witness.hpp"
#include "tools/report/report.hpp"

namespace mpirewind {

// The hang, and then what keeps it from being proven: a line without a full stop.
std::string word(const LiveJudgement& judgement);
// The report of the confirm command.
Report word(const Confirmation& confirmation, const StoredPlan& stored, const ForcedRun& run);

}  // namespace mpirewind
