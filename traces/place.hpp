// Keys for the source line of a call, which are the same in every recording of a program.
#pragma once

#include <string>

#include "traces/describe.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

inline std::string function_name(const Trace& trace, const Call& call) {
  return call.function == Function::Other ? trace.texts[call.text] : std::string(name_of(call.function));
}

// Such as "MPI_Send@halo.c:41". Witness files store these.
inline std::string place_key(const std::string& function, const Stack& stack) {
  const Frame* frame = shown_frame(stack);
  return function + "@" + (frame == nullptr ? "" : place_of(*frame));
}

inline std::string place_key(const Trace& trace, EventRef event) {
  const Call& call = trace[event.thread].events.call(event.position);
  return place_key(function_name(trace, call), trace.sites[call.site]);
}

}  // namespace mpirewind
