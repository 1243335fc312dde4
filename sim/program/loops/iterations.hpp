// Cuts steps into the iterations of a loop of the source. Within one iteration the lines only go forward, apart from
// those of inner loops, so an iteration ends wherever they go back and no inner loop holds both ends of the jump,
// or the one that does has come to its count.
#pragma once

#include <optional>
#include <string>

#include "sim/program/loops/steps.hpp"

namespace mpirewind {

// All steps from `begin` to `end` lie in one loop, which is at this level of their paths.
Marks iterations_of(const ThreadSteps& steps, std::size_t begin, std::size_t end, std::size_t level);

// For an outer loop that holds nothing but an inner one, so that no line shows where it goes round: its iterations, if
// the arguments of the inner ones come round, as those of the directions in a halo exchange do.
std::optional<Marks> rounds_of_arguments(const ThreadSteps& steps, const Marks& inner);

// A line that the user has named.
struct CycleLine {
  std::string file;  // the end of a path
  std::uint32_t line = 0;

  bool names_file(const std::string& path) const { return path == file || path.ends_with("/" + file); }
};

// The loop cut anew, wherever it passes the line. Nothing if it never does.
std::optional<Loop> cut_at_line(const Trace& trace, Statements& statements, const Loop& loop, const CycleLine& line);

}  // namespace mpirewind
