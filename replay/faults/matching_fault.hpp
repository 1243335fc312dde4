// Looks for the injected fault or the library setting under which a replay ends in the calls that a recording hung in.
#pragma once

#include "replay/options/setup.hpp"
#include "replay/report.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Adds a note to each observed stall or deadlock for which there is one. `recorded` has followed the recording.
void offer_likenesses(const Machine& recorded, const Setup& setup, Report& report);

}  // namespace mpirewind
