// What can end each loop of a source file. A loop's ways out are its condition, and the guards of the statements that
// jump out of it. A way out is *fixed* if it tests the clock, or a name that goes forward in each round whatever
// happens. It is *found* if it tests what the loop reads from a window.
#pragma once

#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// One for each of the file's loops. A fixed loop whose reads end a loop around it is part of that one's wait.
std::vector<LoopExit> exits_of_loops(std::string_view text, const SourceFile& file);

}  // namespace mpirewind
