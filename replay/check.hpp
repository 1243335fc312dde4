#pragma once

#include "replay/report.hpp"
#include "replay/request.hpp"

namespace mpirewind {

// Everything that the trace shows: what happened, and what other sizes, libraries and orderings would do.
Report check(const Trace& trace, const Request& request);

}  // namespace mpirewind
