// A loop is a stretch of a thread in which statements come back: it reaches from the first time that a statement runs
// to the last time that it, or any statement in between, runs. That holds whatever the body does, so branches, inner
// loops of varying length and polls do not hide it.
//
// If the stretch lies in a loop of the source, that gives its ends and its cycles. Otherwise they are inferred: the
// stretch's first statement heads each cycle, unless it heads an inner loop too; then a cycle ends where the stretch's
// last statement runs.
//
// Loops nest: the same rule, applied to one cycle, gives the loops inside it.
#pragma once

#include <vector>

#include "sim/program/loops/loop.hpp"
#include "sim/program/loops/statements.hpp"

namespace mpirewind {

// The outermost loops from `begin` up to position `end`, in order. Each has at least two cycles.
std::vector<Loop> find_loops(const Trace& trace, Statements& statements, EventRef begin, Position end);

}  // namespace mpirewind
