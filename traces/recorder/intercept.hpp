// The way from a wrapper to the real library and back. It runs inside other people's jobs: whatever goes wrong in the
// recorder, the call is made as the program asked.
#pragma once

#include "traces/recorder/library.hpp"
#include "traces/recorder/parameters.hpp"

namespace mpirewind::recorder {

// `frame` is the wrapper's, which holds the caller's frame pointer and then the return address.
int intercept(Binding& binding, Words& words, const void* frame);

}  // namespace mpirewind::recorder
