// The mutexes and OpenMP locks of the program's own. A thread that a plan holds up inside one keeps all others out,
// although they could have come first. So a forced run hears of each lock before it is taken.
#pragma once

namespace mpirewind::recorder {

// From now on, `before` runs in each thread that is about to take a lock in the executable's code.
void watch_thread_locks(void (*before)());

// Whether any thread is inside one of those calls.
bool is_waiting_for_thread_lock();

}  // namespace mpirewind::recorder
