// Makes a call fail as the library would, through the error handler of the object that it concerns (MPI 4.1, 9.3).
#pragma once

#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

// `error` is a row of error_numbers, or negative for the class that suits the call. Gives the code for the program, if
// the handler returns. That may make calls of its own, after which `call` is another's.
int raise_error(Invocation& call, std::int64_t error);

}  // namespace mpirewind::recorder
