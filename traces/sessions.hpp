#pragma once

#include "traces/trace.hpp"

namespace mpirewind {

// Whether some call that makes a communicator from groups, or is made on a session, has this in place of a session:
// null for the World Model, or none if the trace does not say.
bool has_in_place_of_session(const Trace& trace, Handle mark);

}  // namespace mpirewind
