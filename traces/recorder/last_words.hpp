// How a process ends: its exit status, a fatal signal with its stack, or an error that the library raises before it
// aborts. Each is noted on the way, and then takes its course as if the recorder were not there.
#pragma once

namespace mpirewind::recorder {

// After MPI_Init, since libraries install their own handlers only where they find none.
void watch_fatal_signals();

// The library is about to call the error handler of the call in progress.
void note_error(int code);

// Whether this is the program's handler of a signal that ends jobs. What that does, such as exit() or MPI_Abort, is
// not what went wrong, and must not hide where the process stood.
bool is_being_terminated();

}  // namespace mpirewind::recorder
