// Sets the clocks of hosts that share no job. MPI_Init ties together those of one job, but a client or a spawned job on
// other hosts is tied to the rest only by the calls in which they meet, whose two ends return at about the same moment.
#pragma once

#include <vector>

#include "traces/log/log.hpp"
#include "traces/log/source_lines.hpp"

namespace mpirewind {

// Changes their times of day. Clocks that agree are left alone, and so are those of which it is not certain who met
// whom.
std::vector<LogHead> set_clocks_by_meetings(std::vector<LogHead> logs, SourceLines& lines, LogExtent extent);

}  // namespace mpirewind
