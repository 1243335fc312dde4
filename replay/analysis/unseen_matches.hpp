#pragma once

#include <vector>

#include "sim/mpi/driver.hpp"
#include "sim/mpi/machine.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

// The senders that wildcards must have taken for the recording to end as it did, where it never came to show them.
// Without these, a receive that took the wrong message would look like a library that fails to deliver the right one.
std::vector<Choice> unseen_matches(const Program& program);

}  // namespace mpirewind
