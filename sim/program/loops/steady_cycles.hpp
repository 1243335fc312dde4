#pragma once

#include "sim/program/loops/cycles.hpp"

namespace mpirewind {

// Fills in what grows, and the late cycles that further ones would repeat: the fewest that come round in all threads,
// after every cache has filled.
void find_steady_cycles(const Trace& trace, Statements& statements, Cycles& cycles);

}  // namespace mpirewind
