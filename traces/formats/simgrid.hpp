// SimGrid's time-independent traces: a line for each action, in one file or in a file for each rank with a list that
// names them.
//
//   0 isend 1 7 4096 6
//   0 wait 0 1 7
#pragma once

#include <filesystem>
#include <iosfwd>
#include <string_view>

#include "traces/trace.hpp"

namespace mpirewind {

// These take text as normalise_text() gives it. The start of the file is enough.
bool is_simgrid_actions(std::string_view text);
bool is_simgrid_list(std::string_view text, const std::filesystem::path& list);

// These take the bytes as saved. They throw InputError with the file, the line and the cause.
Trace parse_simgrid_actions(std::string bytes, std::string_view name = "actions");
Trace read_simgrid_list(std::string bytes, const std::filesystem::path& list);

// Throws InputError at the first thing that the format cannot express, when some lines may have been written.
void write_simgrid_actions(const Trace& trace, ProcessId process, std::ostream& out);

}  // namespace mpirewind
