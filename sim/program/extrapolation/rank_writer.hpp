#pragma once

#include "sim/program/extrapolation/extrapolation.hpp"

namespace mpirewind::laws {

// Gives each process of the trace, which must have the recordings' tables, the calls that the outline makes for it.
void write_ranks(const Extrapolation& extrapolation, Scale scale, bool stops_at_first_gap, Extrapolated& result);

}  // namespace mpirewind::laws
