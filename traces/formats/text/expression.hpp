// Whole-number arithmetic in values, so that one line can serve many ranks: to=(rank+2)%size.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mpirewind::text_format {

struct Variables {
  std::int64_t job = 0;
  std::int64_t rank = 0;                                       // in the job
  std::int64_t size = 1;                                       // of the job
  std::vector<std::pair<std::string, std::int64_t>> counters;  // of the open repeats, outermost first
};

std::int64_t evaluate(std::string_view expression, const Variables& variables);

// The numbers first, first + step and so on, up to last.
struct Span {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;

  std::uint64_t size() const;
  std::int64_t operator[](std::uint64_t at) const;
};

// "5", "0-7", "0-7/2", or with expressions at the ends, "rank..rank+3".
Span evaluate_span(std::string_view text, const Variables& variables);

}  // namespace mpirewind::text_format
