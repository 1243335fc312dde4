// Whether the calls show each pass of a loop of the source. They do if every pass makes one MPI call of its own, or
// goes through two places that make calls. With less, nothing need lie between one pass and the next.
#pragma once

#include "sim/program/loops/steps.hpp"

namespace mpirewind {

// The steps from `begin` to `end` lie in one loop, which is at this level of their paths.
bool shows_passes(const ThreadSteps& steps, std::size_t begin, std::size_t end, std::size_t level);

struct Passes {
  Marks starts;
  PassCount count;
};

// For `starts` as the lines show them. If a call of a library is all that every pass makes, a pass also begins where
// the statement that has ended such a call is followed by one that has begun one.
Passes passes_of(const ThreadSteps& steps, Marks starts, std::size_t level);

}  // namespace mpirewind
