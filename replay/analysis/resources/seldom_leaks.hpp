// A recording may end before a leak has shown enough of itself for a forecast. That bars a pass.
#pragma once

#include <optional>
#include <span>

#include "replay/analysis/analyses.hpp"

namespace mpirewind {

// Whether the source has one that comes round and has not run. This is cheap, and finding the loops is not.
bool has_acquiring_branch(const Trace& trace);

// For the main loop, at the length that --cycles asks for, or else at any. `leaked` has one of each line's objects that
// were left at the end.
std::optional<Doubt> doubt_of_seldom_leak(const AnalysisInput& input, std::span<const HeldResource> leaked = {});

// A call that made one of those, in a constructor that a branch of a loop has yet to run again.
std::optional<EventRef> made_again_later(const AnalysisInput& input, std::span<const HeldResource> leaked);

}  // namespace mpirewind
