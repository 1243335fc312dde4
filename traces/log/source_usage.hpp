// The statements that may bound a program's memory and descriptors, or lose a descriptor. They make no MPI call, so no
// stack shows whether they have run.
#pragma once

#include <vector>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

struct UsageFact {
  std::size_t statement = 0;
  LineFact::Kind kind = LineFact::Kind::frees_memory;
};

// Given arms_that_may_end() and names_that_wrap().
std::vector<UsageFact> usage_facts(const SourceFlow& source, const std::vector<SourceFlow::Stretch>& ending,
                                   const Names& wrapping);

}  // namespace mpirewind
