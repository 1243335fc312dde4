// The freedoms that a search cannot follow, because the trace holds only one of the program's reactions to them.
#pragma once

#include <vector>

#include "replay/diagnosis/assessment.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

struct Unknowns {
  std::uint64_t count = 0;  // of call sites and other such places
  std::vector<Coverage::Unknown> kinds;
};

Unknowns unknowns_of(const Program& program);

}  // namespace mpirewind
