// Replays the trace many times inside SMPI, each time with other draws from the faults' ranges and probabilities and
// with another ordering, and shrinks each new way of failing to the fewest faults that still lead to it.
#pragma once

#include "replay/options/request.hpp"
#include "replay/report.hpp"

namespace mpirewind {

// Adds its findings and its coverage to the report of a check. Does nothing if the request names no fault.
void search_faults(const Trace& trace, const Request& request, Report& report);

}  // namespace mpirewind
