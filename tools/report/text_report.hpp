// The report for people: each finding with its headline first and what to try last, and then the verdict.
#pragma once

#include <string>

#include "tools/report/report.hpp"
#include "tools/report/subject.hpp"

namespace mpirewind {

struct TextStyle {
  bool colour = false;
  bool verbose = false;  // leave nothing out to keep the report short
};

std::string to_text(const Report& report, const Subject& subject, TextStyle style = {});
std::string to_text(const Finding& finding, const Subject& subject, TextStyle style = {});

// Only on a terminal that can show it, and never under NO_COLOR.
bool wants_colour(int descriptor);

}  // namespace mpirewind
