#pragma once

#include <vector>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

// The calls into other files that differ among ranks in ways which leave no other sign: only some ranks may make them,
// or they are passed a neighbour's rank.
std::vector<LineFact> calls_of_some_ranks(const SourceFlow& source);

}  // namespace mpirewind
