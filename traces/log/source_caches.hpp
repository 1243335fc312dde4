#pragma once

#include <vector>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

// The lines that may fill a cache: they keep what they make, and whether they run depends on what they did before. Each
// range begins at the condition. Also those that fill a table from which another branch evicts.
std::vector<LineRange> cache_fills_in_source(const SourceFlow& source);

}  // namespace mpirewind
