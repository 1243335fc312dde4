// An optimised function that ends in a call jumps there, and leaves no frame. The instruction before a return address
// names the first function that was entered, and DWARF lists the jumps of each, so the missing frames can often be
// told.
#pragma once

#include <string_view>
#include <vector>

#include "traces/log/debug_info.hpp"

namespace mpirewind {

// All ways by which the call at this offset may go on without a frame, in a form that a recording can store. `callee`
// is the MPI function that it led to, if no frame lies between.
std::vector<SourceLine> tail_calls_after(const DebugInfo& binary, std::uint64_t offset, std::string_view callee);

// The frames between that call and the next function that has one, innermost first. Where several ways lead there, a
// frame has a file and no line if all are the program's own, and is `function_without_frame` otherwise.
std::vector<SourceLine> frames_before_mpi(const std::vector<SourceLine>& tail_calls, std::string_view callee);
std::vector<SourceLine> frames_before_function(const std::vector<SourceLine>& tail_calls, std::string_view function);

}  // namespace mpirewind
