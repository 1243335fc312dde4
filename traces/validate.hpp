// The one check between any reader and the machine. It is about the trace's own bookkeeping: ids, handle numbers and
// lists that refer to each other. Ranks, tags and counts stay as the program passed them, however wrong, since to
// explain those is the machine's job.
#pragma once

#include "traces/trace.hpp"

namespace mpirewind {

// Cuts each thread before its first unsound call and records a gap there, takes the census anew and seals the trace.
// Throws InputError, without a place, if the tables themselves are unsound.
void validate(Trace& trace);

}  // namespace mpirewind
