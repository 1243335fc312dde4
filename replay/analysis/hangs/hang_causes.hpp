// Why the calls of a deadlock do not meet, and what to do about that.
#pragma once

#include <vector>

#include "replay/finding.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Adds the notes and the advice for the most particular cause that these missing operations show. If they show none,
// advice that the finding has already stays.
void add_cause(Finding& finding, const Machine& machine, const std::vector<const Operation*>& missing);

}  // namespace mpirewind
