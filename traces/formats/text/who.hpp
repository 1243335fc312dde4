// The threads that a statement is about: JOBS:RANKS.THREAD, of which only the ranks are required.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "traces/formats/text/expression.hpp"
#include "traces/trace.hpp"

namespace mpirewind::text_format {

struct Who {
  std::vector<Span> jobs;
  std::vector<Span> ranks;  // empty for all
  std::size_t thread = 0;
};

Who parse_who(std::string_view text);

// The processes must exist.
std::vector<ProcessId> processes_of(const Who& who, const Trace& trace);

}  // namespace mpirewind::text_format
