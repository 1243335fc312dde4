#pragma once

#include <string>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// Every fact in a trace, a line each, with ids replaced by what they stand for. It shares no code with the writers, so
// two traces with equal contents show that a format lost nothing.
std::vector<std::string> contents_of(const Trace& trace);

// The calls of one thread as describe() gives them, without MPI_Init and MPI_Finalize.
std::vector<std::string> calls_of(const Trace& trace, std::size_t thread);

}  // namespace mpirewind
