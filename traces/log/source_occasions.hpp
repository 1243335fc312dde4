// Which lines of a source file run in only some passes of the loops around them.
#pragma once

#include <vector>

#include "traces/log/source_flow.hpp"

namespace mpirewind {

// An `occasional` fact for each branch whose condition may change from one pass to the next, and a `periodic` one as
// well if it turns true again and again, as `step % 100 == 0` and `time >= next_output` do. One that moreover
// leaves an object behind is `acquiring`. Each begins at the condition.
std::vector<LineFact> occasional_lines(const SourceFlow& source);

// The arms of those branches, with or without MPI calls, whose condition may turn against them for good, as
// `h > h_min` and `!converged` may, and `step > 50` does not.
std::vector<SourceFlow::Stretch> arms_that_may_end(const SourceFlow& source);
// Those of them that run only until the count of an outermost loop passes some bound.
std::vector<SourceFlow::Stretch> arms_that_will_end(const SourceFlow& source);

// A communicator, a window or a file.
bool makes_scarce_object(const SourceFlow::FunctionCall& call);
// Whether the code makes one of those, and frees none.
bool only_acquires(const SourceFlow& source, SourceFlow::Stretch code);

std::vector<LineFact> with_blocks(const SourceFlow& source);

}  // namespace mpirewind
