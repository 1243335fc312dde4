#pragma once

#include <algorithm>

#include "replay/report.hpp"

namespace mpirewind {

// Whether a gap is elsewhere than at the end of a record.
inline bool lacks_calls(const Trace& trace) {
  return std::ranges::any_of(trace.gaps, [&](const Gap& gap) {
    return gap.hole || (gap.process != ProcessId::none && trace[gap.process].ending.fate != Fate::unknown);
  });
}

// Where a reader had to leave calls out or guess them, those that remain need not fit together, so all that follows
// from them may be the trace's doing. A crash stands by itself.
inline void withhold_what_holes_could_cause(const Trace& trace, Report& report) {
  if (std::ranges::none_of(trace.gaps, &Gap::hole)) return;
  std::erase_if(report.findings, [](const Finding& finding) { return finding.kind != Kind::crash; });
}

}  // namespace mpirewind
