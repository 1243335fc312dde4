// Everything about arguments, resources and known defects that a report gains once the run itself is explained. A
// trace that leaks nothing, spawns nothing and finished well costs one pass over its calls, and no run of the machine.
#pragma once

#include "replay/options/setup.hpp"
#include "replay/report.hpp"

namespace mpirewind {

enum class Purpose : std::uint8_t {
  repeat,   // a replay that follows the recording: only what did happen, and what further cycles would bring
  what_if,  // a replay under other conditions, which a RunAudit has watched
  check,    // also what other orders and the chosen library would bring
};

// `setup` is loaded for the recording as it is, whatever --cycles says. A crash or a stall in the report gives way to
// a finding that explains it. Throws InputError for a bad --limit, and for --cycles where nothing repeats.
void audit(const Trace& recording, const Setup& setup, Purpose purpose, Report& report);

}  // namespace mpirewind
