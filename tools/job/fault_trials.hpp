// Takes faults whose rank or call is left open from a first run without any, and gives them to the real program.
#pragma once

#include "tools/job/reruns.hpp"

namespace mpirewind {

// As check_with_reruns(), with the faults of the request. Those that the recorder cannot inject are simulated.
Assessment check_with_faults(const Program& first, const Request& request, RealProgram& program,
                             const RerunLimits& limits);

}  // namespace mpirewind
