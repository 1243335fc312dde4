// What the faults that struck a recorded run have to answer for, and what stays the program's.
#pragma once

#include "replay/diagnosis/assessment.hpp"

namespace mpirewind {

bool was_struck(const Trace& trace);
bool is_paused_for_good(const Trace& trace, ProcessId process);

// For a resolved assessment. A job that ended after a fault which it could not ignore has not failed, unless it hung or
// crashed on its way out. What is left says which faults came before it.
void account_for_injections(Assessment& assessment);

}  // namespace mpirewind
