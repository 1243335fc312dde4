#pragma once

#include <vector>

#include "replay/options/setup.hpp"
#include "sim/mpi/driver.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

// The senders that wildcards must have taken for the recording to end as it did, where it never came to show them.
// Without these, a receive that took the wrong message would look like a library that fails to deliver the right one.
std::vector<Choice> unseen_matches(const Program& program, const Setup& setup);

}  // namespace mpirewind
