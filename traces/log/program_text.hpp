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

// These files, what they include or import, and the other units of these binaries. What is gone is left out, and so is
// the rest of a very large program.
std::vector<ProgramText> read_program(const std::vector<std::string>& files, const std::set<std::string>& modules);

}  // namespace mpirewind
