// Where the ranks of one hung run, which had been in step, took different paths.
//
// The stacks in which the ranks stand are merged from the outside in. Where they fork inside a routine, each branch's
// history is reduced to the statements of that routine, since the layers below it make other calls on each rank even
// when all is well. The ranks were in step for as long as those histories agree.
#pragma once

#include <string>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// Lines for a finding's notes. Empty if there is no more to say than where each rank waits.
std::vector<std::string> describe_partings(const Trace& trace);

// The part of `stack` from the routine in which it leaves `other`, such as "step.c:12 in step() > solve() > halo()".
std::string describe_branch(const Stack& stack, const Stack& other);

}  // namespace mpirewind
