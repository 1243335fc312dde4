#pragma once

#include <string_view>

#include "sim/mpi/driver.hpp"

namespace mpirewind {

// Shows an observer the steps of a witness's run, or with no witness those of the recorded one, without a clock.
void retrace(const Trace& trace, std::string_view witness_text, Observer& observer);

}  // namespace mpirewind
