#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// The loops in a text of C, C++, Fortran or Python, as the file's extension says. A loop begins on a line with its
// keyword and takes in the lines that are indented further, which needs no grammar and holds in all four.
// It has a count if it goes by ones between two numbers, or names that the file sets once to a number. An outermost
// loop that speaks of steps has none, since that is the number which its user will raise.
std::vector<SourceLoop> loops_in_source(std::string_view text, const std::filesystem::path& file);
// The first lines of those that speak of steps.
std::vector<LineFact> step_loops_in_source(std::string_view text, const std::filesystem::path& file);

}  // namespace mpirewind
