// A recording may end before a leak has shown enough of itself for a forecast. That bars a pass.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "replay/analysis/analyses.hpp"

namespace mpirewind {

// Whether the source has one that comes round and has not run. This is cheap, and finding the loops is not.
bool has_acquiring_branch(const Trace& trace);

// For the main loop, at the length that --cycles asks for, or else at any. `leaking` has the place keys of the calls
// whose objects were left at the end.
std::optional<Doubt> doubt_of_seldom_leak(const AnalysisInput& input, const std::set<std::string>& leaking = {});

}  // namespace mpirewind
