#pragma once

#include "traces/trace.hpp"

namespace mpirewind {

// Version 1 recorded sessions, partitioned messages, persistent collectives and a few more without their arguments.
// Each such call becomes a Function::Other with its name. The census must be up to date, and is stale if this gives
// true.
bool demote_unread_calls(Trace& trace);

}  // namespace mpirewind
