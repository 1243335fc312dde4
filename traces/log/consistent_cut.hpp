// The logs of a running job are read one after the other, so each ends at another moment. A later one then holds calls
// that answer what an earlier one does not show yet.
#pragma once

#include "traces/trace.hpp"

namespace mpirewind {

// Takes each process that was still making progress back to before its first call that finished on a partner
// which the trace lacks, and leaves it inside that call. Only calls on a job's own intracommunicators are
// looked at.
void cut_consistently(Trace& trace);

}  // namespace mpirewind
