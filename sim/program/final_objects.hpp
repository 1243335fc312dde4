// A quick way to the objects that a process is left with. Most calls of a long run deal with requests whose numbers are
// given out again, and none of those can be left.
#pragma once

#include <functional>

#include "traces/trace.hpp"

namespace mpirewind {

// Visits, in order, enough of the process's calls for LiveObjects to end up with the objects that all of them leave.
void for_each_lasting_call(const Trace& trace, ProcessId process,
                           const std::function<void(EventRef, const Call&)>& visit);

}  // namespace mpirewind
