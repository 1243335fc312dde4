// An optimiser may give two like calls, or two like functions, the same code. Its line table then names one of them.
#pragma once

#include <vector>

#include "traces/log/debug_info.hpp"
#include "traces/log/source_flow.hpp"

namespace mpirewind {

// A `merged` fact for each of these calls in a file that may stand for another, which has no code of its own.
std::vector<LineFact> merged_calls(const SourceFlow& source, const std::vector<DebugInfo::CompiledCall>& compiled);

}  // namespace mpirewind
