// Where the threads of a quiet process stood, from the stacks that the recorder took.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// A line for each of the first few places, such as "rank 2 stood in sleep(), from io.c:12 in save(), from a.c:30 in
// main()". Threads that have made no MPI call and run none of the program's code are left out.
std::vector<std::string> describe_stacks(const Trace& trace, std::span<const ProcessId> processes);

}  // namespace mpirewind
