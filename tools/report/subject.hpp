#pragma once

#include <string>

#include "traces/trace.hpp"

namespace mpirewind {

// What a report is about. Any part may be absent: merge, for one, has only the report. The launcher's line is no part
// of it, since arguments may be passwords and reports are passed on.
struct Subject {
  std::string trace_path;        // as the user would type it
  const Trace* trace = nullptr;  // for timelines
  bool launched = false;         // the command ran the program, so the trace's name may be a passing one
  bool goes_on_pass = false;     // the trace is removed if the verdict is a pass
};

}  // namespace mpirewind
