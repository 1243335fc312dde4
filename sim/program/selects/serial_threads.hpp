// Threads whose calls never overlapped may be kept apart by a lock of the program's. One that waits inside it then
// holds up the other, which no rule of MPI shows.
#pragma once

#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// The later call may wait for another process, and began once the earlier one of another thread had returned.
struct SerialCalls {
  EventRef earlier;
  EventRef later;
};

// For each two call sites of a recorded program, the first such pair of each process.
std::vector<std::vector<SerialCalls>> find_serial_threads(const Trace& trace);

}  // namespace mpirewind
