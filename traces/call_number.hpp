// PROCESS:N, by which a user names one call: the process as reports name it, ".THREAD" unless it is the first, and the
// call's number in `show`.
#pragma once

#include <string>
#include <string_view>

#include "traces/trace.hpp"

namespace mpirewind {

// Such as "3:41", or "1:0.2:7" for thread 2 of rank 0 in job 1.
std::string format_call_number(const Trace& trace, EventRef event);

// Throws InputError if the trace has no such call.
EventRef parse_call_number(const Trace& trace, std::string_view text);

}  // namespace mpirewind
