#pragma once

#include <string>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// What a report is about. Any part may be absent: merge, for one, has only the report.
struct Subject {
  std::string trace_path;             // as the user would type it
  std::vector<std::string> launcher;  // the command that runs the real program
  const Trace* trace = nullptr;       // for timelines
};

}  // namespace mpirewind
