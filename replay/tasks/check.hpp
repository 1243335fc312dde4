#pragma once

#include <vector>

#include "replay/options/request.hpp"
#include "replay/report.hpp"
#include "replay/witnesses/witness.hpp"

namespace mpirewind {

// Everything that the trace shows: what happened, and what other sizes, libraries and orderings would do.
Report check(const Trace& trace, const Request& request);

// Also gives the plans that would take the real program into the branches that the trace does not hold.
Report check(const Trace& trace, const Request& request, std::vector<ForcedRunPlan>& leads);

// Only what happened.
Report check_recorded_run(const Trace& trace);

}  // namespace mpirewind
