// A few cycles stand for all further ones, and a pause in one of them must not come back in every round.
#pragma once

#include <vector>

#include "traces/sequence.hpp"

namespace mpirewind {

inline Duration clock_before(const Sequence& events, Position position) {
  return position == 0 ? Duration() : events.timing(position - 1).end();
}

// The timings from `first` up to `end`, with the computing before each statement scaled to its mean over as many
// stretches of that length as lie after `earliest`.
std::vector<Timing> with_usual_computing(const Sequence& events, Position earliest, Position first, Position end);

}  // namespace mpirewind
