// Hangs in which no call is missing: a process sits outside MPI, or a call that could return does not.
#pragma once

#include "replay/analysis/hangs/wait_graph.hpp"
#include "replay/finding.hpp"

namespace mpirewind {

void word_idleness(Finding& finding, const Machine& machine, const BlockedGroup& group);

// The library is blamed only if the model has all the rules of these calls, and saw all that they need.
void word_stuck_calls(Finding& finding, const Machine& machine, const BlockedGroup& group);

}  // namespace mpirewind
