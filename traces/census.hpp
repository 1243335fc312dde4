#pragma once

#include "traces/trace.hpp"

namespace mpirewind {

// Whether the trace calls any function whose Semantics pass the test. It reads no call.
template <typename Test>
bool calls_any(const Trace& trace, Test test) {
  for (std::size_t row = 0; row < function_count; ++row) {
    if (trace.census.functions[row] && test(semantics(as<Function>(row)))) return true;
  }
  return false;
}

inline bool has_unmodelled_calls(const Trace& trace) { return trace.census.functions[index(Function::Other)]; }

}  // namespace mpirewind
