// Where each thread stands once the machine has stopped.
#pragma once

#include <optional>
#include <vector>

#include "replay/analysis/hangs/wait_graph.hpp"

namespace mpirewind {

// After a run that followed the recording. The machine says what could have completed, and each process's ending says
// whether it had the time to.
std::vector<ThreadStatus> recorded_statuses(const Machine& machine);

// Whether its threads stood still for long enough to rule out a passing state, as one caught by another's crash.
bool has_lasted(const Trace& trace, const BlockedGroup& group);

// How long the slowest working transport would take over the call that this thread's record ends in.
Duration time_to_move(const Machine& machine, ThreadId thread);
// Whether that call has lasted for longer than this, and than any pause before it.
bool has_stood_still(const Machine& machine, ThreadId thread);

// After any other run. Where the trace ends before MPI_Finalize, what comes next is unknown.
std::vector<ThreadStatus> predicted_statuses(const Machine& machine);

// The call that a thread is in, or else its last one.
std::optional<EventRef> latest_call(const Machine& machine, ThreadId thread);

bool has_entered(const Machine& machine, EventRef event);

}  // namespace mpirewind
