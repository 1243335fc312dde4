#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// The loops in a text of C, C++, Fortran or Python, as the file's extension says. A loop begins on a line with its
// keyword and takes in the lines that are indented further, which needs no grammar and holds in all four.
std::vector<SourceLoop> loops_in_source(std::string_view text, const std::filesystem::path& file);

}  // namespace mpirewind
