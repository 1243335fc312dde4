// Holds a thread for a debugger.
#pragma once

#include <functional>

namespace mpirewind::recorder {

// Calls `announce` once a debugger of the same user may attach, and `meanwhile` now and then. Returns when a debugger
// lets the thread run. One that only looks and detaches leaves it waiting.
void wait_for_debugger(const std::function<void()>& announce, const std::function<void()>& meanwhile);

}  // namespace mpirewind::recorder
