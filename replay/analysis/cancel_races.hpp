#pragma once

#include "replay/options/setup.hpp"
#include "replay/report.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

// Either a cancel or its receive succeeds (MPI 4.1, section 3.8.4). A program that does not ask which goes on in the
// same way after both, so it is right only if its calls order the cancel and the message.
void check_cancel_races(const Program& program, const Setup& setup, Report& report);

}  // namespace mpirewind
