#pragma once

#include "replay/options/request.hpp"
#include "replay/report.hpp"

namespace mpirewind {

// One execution inside SMPI: the recorded one, a what-if, or a witness's.
Report replay(const Trace& trace, const Request& request);

}  // namespace mpirewind
