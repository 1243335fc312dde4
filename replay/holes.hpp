#pragma once

#include <algorithm>

#include "replay/report.hpp"

namespace mpirewind {

// Where a reader had to leave calls out or guess them, those that remain need not fit together, so all that follows
// from them may be the trace's doing. A crash stands by itself.
inline void withhold_what_holes_could_cause(const Trace& trace, Report& report) {
  if (std::ranges::none_of(trace.gaps, &Gap::hole)) return;
  std::erase_if(report.findings, [](const Finding& finding) { return finding.kind != Kind::crash; });
}

}  // namespace mpirewind
