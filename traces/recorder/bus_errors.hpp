// A store to a mapped log raises SIGBUS once somebody has cut the file short. To survive that, the recorder's handler
// stays in front of whatever the program installs, and the signal stays unblocked in threads that write the log. The
// program is still shown its own handler and mask, and gets every other SIGBUS.
#pragma once

namespace mpirewind::recorder {

// Each thread calls this before it touches the log.
void guard_against_bus_errors();

}  // namespace mpirewind::recorder
