// Where the time goes, in cells that the text and the page both show.
#pragma once

#include <string>
#include <vector>

#include "tools/report/report.hpp"

namespace mpirewind {

struct WordedTable {
  std::string title;
  std::size_t figures = 0;                     // how many of the first columns hold numbers
  std::vector<std::vector<std::string>> rows;  // the first may be their headings
  bool has_headings = false;
  std::size_t left_out = 0;  // rows
};

// The critical path and the call sites of the simulated run and of the recorded one, and the changes from a baseline.
std::vector<WordedTable> word_times(const Report& report, std::size_t rows_max);
// `between` is such as "from laptop to ethernet".
WordedTable word_changes(const std::string& between, const std::vector<TimeChange>& changes, std::size_t rows_max);

std::string to_text(const WordedTable& table);

}  // namespace mpirewind
