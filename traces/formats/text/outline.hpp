// The first pass over a text trace. It finds the jobs and their sizes, which the first line may already depend on, and
// refuses a text that would expand past the limits before any of it is expanded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "traces/formats/text/lexer.hpp"

namespace mpirewind::text_format {

struct JobOutline {
  std::uint32_t size = 0;
  bool declared = false;        // by a ranks or job line, which fixes the size
  std::optional<bool> spawned;  // unless a spawn call is to tell
};

// `lexer` is left at the fault if one is thrown.
std::vector<JobOutline> outline_jobs(Lexer& lexer);

struct Repeat {
  std::int64_t times = 0;
  std::string counter;
};

// "repeat 10" or "repeat 10 as i".
Repeat parse_repeat(const std::vector<Word>& words);

}  // namespace mpirewind::text_format
