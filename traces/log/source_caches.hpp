#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// The lines of a text of C, C++, Fortran or Python that may fill a cache: they run only if a condition has looked
// something up in vain, and they store into what it looked at. They are the body of such an `if`, what follows one
// that returns its find, or a block that the language runs on a miss, as under functools.cache.
std::vector<LineRange> cache_fills_in_source(std::string_view text, const std::filesystem::path& file);

}  // namespace mpirewind
