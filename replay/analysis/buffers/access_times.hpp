// What the recorded times of two processes on one host say of whether a value ordered their one-sided accesses.
#pragma once

#include "replay/analysis/buffers/value_signals.hpp"

namespace mpirewind {

// False only if no value can have passed from the one to the other between the end of `earlier` and `later`.
bool may_have_waited_for(const Trace& trace, const ValueSignals::Party& later, const ValueSignals::Party& earlier);

}  // namespace mpirewind
