// The arrays of MPI_Comm_spawn_multiple. No recorder can see how long an array is, so one that is too short shows only
// by the junk that lies behind it, and junk that looks valid is at most a warning.
#pragma once

#include <vector>

#include "replay/finding.hpp"

namespace mpirewind {

// Invalid and implausible process counts, and error codes that do not fit their heap block.
std::vector<Finding> describe_spawn_entries(const Trace& trace);

}  // namespace mpirewind
