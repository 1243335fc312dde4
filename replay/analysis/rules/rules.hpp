#pragma once

#include "replay/report.hpp"

namespace mpirewind {

// Adds a finding for each rule of docs/rules.md that the recorded calls break, in place of the findings that it
// explains. Their sites must be events of this trace.
void report_broken_rules(const Trace& trace, Report& report);

}  // namespace mpirewind
