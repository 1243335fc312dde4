// Asks the library how it sends: which layer it has chosen, and the limits in force, wherever they were set.
#pragma once

#include "traces/log/records.hpp"
#include "traces/recorder/library.hpp"

namespace mpirewind::recorder {

// Once MPI has started. It sends no message. Each answer has the name of the variable that would set it, or one from
// `answer`; what the library does not tell is left out.
LoggedSettings ask_for_settings(const Library& library, bool has_world_model);

}  // namespace mpirewind::recorder
