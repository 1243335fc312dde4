// Which counts of a program do not rise for ever, though a short run may show them do nothing else.
#pragma once

#include <vector>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

// The names that follow a count after it was wrapped round, masked, capped or set back, or that code elsewhere gives.
Names names_that_wrap(const SourceFlow& source);

// A `wrapping_tag` fact for each send, receive or probe whose tag is or follows such a one.
std::vector<LineFact> wrapping_tags(const SourceFlow& source, const Names& wrapping);

}  // namespace mpirewind
