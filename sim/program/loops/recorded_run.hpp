// The two things about loops that cannot be read off each process's own calls. Which calls of different processes
// meet follows from the identity of communicators and the order of matching, and those are the Machine's rules. So the
// Program only asks, and sim/run/recorded_run.cpp answers by running it as recorded.
#pragma once

#include <bitset>
#include <functional>

#include "traces/sequence.hpp"

namespace mpirewind {

class Program;

// Visits each send with its receive, and each member's call of a collective with that of the member who came first.
void for_each_match(const Program& program, const std::function<void(EventRef, EventRef)>& visit);

// A bit for each way in which a run can go wrong, with and without buffering.
using RunFlaws = std::bitset<16>;
RunFlaws flaws_of_run(const Program& program);

}  // namespace mpirewind
