// The commands from a trace to a report in words.
#pragma once

#include "replay/tasks/check.hpp"
#include "replay/tasks/replay.hpp"
#include "tools/report/wording/wording.hpp"

namespace mpirewind {

inline Report check_report(const Trace& trace, const Request& request) { return word(check(Program(trace), request)); }
inline Report replay_report(const Trace& trace, const Request& request) {
  return word(replay(Program(trace), request));
}
inline Report recorded_run_report(const Trace& trace) { return word(check_recorded_run(Program(trace))); }

}  // namespace mpirewind
