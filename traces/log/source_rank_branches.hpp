#pragma once

#include <vector>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

// The calls into other files that may differ among the ranks in ways which leave no other sign: only some ranks make
// them, or they pass a number that follows the rank or comes from code that is not seen.
std::vector<LineFact> calls_of_some_ranks(const SourceFlow& source);

// The calls into other files that pass a number which may steer them alike on all ranks, such as a root, a tag or a
// mode.
std::vector<LineFact> calls_with_settings(const SourceFlow& source);

}  // namespace mpirewind
