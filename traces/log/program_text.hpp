// The source files of a program as one text for each language, so that a value can be followed from file to file.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "traces/log/code_lines.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// A macro with parameters stands in it as a function.
struct ProgramText {
  std::string text;
  std::vector<Frame> places;  // of its lines

  Language language() const { return language_of(places.front().file); }
};

// These files, and about so many lines of what they include or import and of the other units of these binaries. What is
// gone is left out.
std::vector<ProgramText> read_program(const std::vector<std::string>& files, const std::set<std::string>& modules,
                                      std::size_t other_lines_max);

}  // namespace mpirewind
