#pragma once

#include <vector>

#include "replay/diagnosis/assessment.hpp"
#include "replay/tasks/request.hpp"

namespace mpirewind {

// Everything that the trace shows: what happened, and what other sizes, libraries and orderings would do. `leads`, if
// given, gets the ways into the branches that the trace does not hold.
Assessment check(const Program& program, const Request& request, std::vector<Lead>* leads = nullptr);
// Only what happened.
Assessment check_recorded_run(const Program& program);

}  // namespace mpirewind
