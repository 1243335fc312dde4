#pragma once

#include <vector>

#include "replay/setup.hpp"
#include "sim/driver.hpp"
#include "sim/program.hpp"

namespace mpirewind {

// The senders that wildcards must have taken for the recording to end as it did, where it never came to show them.
// Without these, a receive that took the wrong message would look like a library that fails to deliver the right one.
std::vector<Choice> unseen_matches(const Program& program, const Setup& setup);

}  // namespace mpirewind
