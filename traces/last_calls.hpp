// How the records of a trace end.
#pragma once

#include <optional>

#include "traces/trace.hpp"

namespace mpirewind {

std::optional<EventRef> last_event(const Trace& trace, ThreadId thread);
// The process's call of MPI_Finalize, if the recording shows one.
std::optional<EventRef> finalize_of(const Trace& trace, ProcessId process);

// Where the run of failed polls begins that leads up to this event. Its own position if none does.
Position start_of_failed_polls(const Trace& trace, EventRef event);

// Whether the thread's record ends in a loop that waits for a value in a window.
bool polls_window(const Trace& trace, ThreadId thread);
// Whether some process ends in a loop on a window of which it is unknown whether it waits or just takes long.
bool may_be_in_counted_loop(const Trace& trace);

// Whether the process died, aborted the job, or exited without MPI_Finalize.
bool has_crashed(const Trace& trace, ProcessId process);

// Its call that never returned or was its last, if the process ended inside one; MPI_Abort first.
std::optional<EventRef> fatal_call(const Trace& trace, ProcessId process);

// Whether the library refused this call, and the program dealt with that and went on.
bool survived_refusal(const Trace& trace, EventRef event);
// Whether a gap is elsewhere than at the end of a record.
bool lacks_calls(const Trace& trace);

// The recorder times a call that is always quick only as it returns. Until then it has the previous call's end as its
// start, which says nothing about its place among the calls of other threads.
bool lacks_start(const Trace& trace, EventRef event, const Call& call);
// Whether the thread's record stops short of its end.
bool is_cut_short(const Trace& trace, ThreadId thread);

// Below MPI_THREAD_MULTIPLE, no other thread may call MPI while one is inside it (MPI 4.1, section 11.6).
bool may_have_other_callers(const Trace& trace, const Process& process);

}  // namespace mpirewind
