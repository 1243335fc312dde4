// What the loops of a program would acquire or release in branches that a run has not taken yet.
#pragma once

#include <map>
#include <vector>

#include "traces/log/source_usage.hpp"

namespace mpirewind {

// Each stack of the run, as lines of the text, under each of them.
using StacksByLine = std::multimap<std::uint32_t, const std::vector<std::uint32_t>*>;

// A fact at each statement of a running loop that leads to such a branch, or to one of `usage`.
std::vector<LineFact> unrun_branches(const SourceFlow& source, const StacksByLine& stacks,
                                     const std::vector<UsageFact>& usage);

}  // namespace mpirewind
