#pragma once

#include <vector>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

// The calls into other files that only some ranks may make. One that makes no MPI call leaves no other sign.
std::vector<LineFact> calls_of_some_ranks(const SourceFlow& source);

}  // namespace mpirewind
