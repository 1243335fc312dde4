// Keys for the source line of a call, which are the same in every recording of a program.
#pragma once

#include <set>
#include <string>

#include "replay/diagnosis/kinds.hpp"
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

// The same for all findings of one cause, whichever ranks and schedules show it.
inline std::string cause_key(Kind kind, const std::set<std::string>& places) {
  std::string cause(name_of(kind));
  for (const std::string& place : places) cause += " " + place;
  return cause;
}

}  // namespace mpirewind
