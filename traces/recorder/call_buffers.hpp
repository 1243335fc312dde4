// The program's memory that a call reads and writes.
#pragma once

#include <vector>

#include "traces/footprint.hpp"
#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

struct CallBuffer {
  Footprint bytes;
  bool is_written = false;
  bool may_be_result = false;  // MPI lets it be the buffer that the same call writes
  bool holds_sums = false;     // that of a reduction
  bool is_in_place = false;    // it is written, and holds the input too
};

// After read_arguments(). A partitioned send has one for each partition.
std::vector<CallBuffer> buffers_of(const Invocation& call);

}  // namespace mpirewind::recorder
