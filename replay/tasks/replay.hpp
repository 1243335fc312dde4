#pragma once

#include "replay/diagnosis/assessment.hpp"
#include "replay/tasks/request.hpp"

namespace mpirewind {

// One execution inside SMPI: the recorded one, a what-if, or a witness's.
Assessment replay(const Program& program, const Request& request);

}  // namespace mpirewind
