#pragma once

#include "replay/options/setup.hpp"
#include "replay/report.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

// A ready send "may be started only if the matching receive is already posted" (MPI 4.1, section 3.4). It is an error
// if MPI's calls order the two the other way, and a warning if they do not order them at all.
void check_ready_sends(const Program& program, const Setup& setup, Report& report);

}  // namespace mpirewind
