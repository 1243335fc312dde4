#pragma once

#include <cstdint>

#include "traces/trace.hpp"

namespace mpirewind {

enum class ThreadLevel : std::uint8_t { single, funneled, serialized, multiple };

// A session outlives MPI_Finalize, and has a thread level of its own that the trace does not hold.
inline bool uses_sessions(const Trace& trace) { return trace.census.functions[index(Function::Session_init)]; }

// Given the first call of a process. An MPI_Init that a trace only implies has no call site, and its level means
// nothing.
inline ThreadLevel granted_level(const Trace& trace, EventRef first) {
  if (uses_sessions(trace) || trace[first.thread].events.empty()) return ThreadLevel::multiple;
  const Call init = trace.call(first);
  const bool known = semantics(init.function).action == Action::init && (init.value > 0 || init.site != SiteId::none);
  return known && init.value >= 0 && init.value < raw(ThreadLevel::multiple) ? as<ThreadLevel>(init.value)
                                                                             : ThreadLevel::multiple;
}

}  // namespace mpirewind
