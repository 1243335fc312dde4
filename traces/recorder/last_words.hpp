// How a process ends: its exit status, a fatal signal with its stack, or an error that the library raises before it
// aborts. Each is noted on the way, and then takes its course as if the recorder were not there.
#pragma once

namespace mpirewind::recorder {

// After MPI_Init, since libraries install their own handlers only where they find none.
void watch_fatal_signals();

}  // namespace mpirewind::recorder
