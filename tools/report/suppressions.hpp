// A suppression file takes known findings out of a report. An entry is a kind and a call site, and names the site by
// call, file, function and module but never by line, so that it survives edits:
//
//   deadlock call=MPI_Send file=halo.c function=exchange  # safe while the halo stays below 4 kB
//
// A finding goes only if the site of each of its culprits is matched, so an entry cannot hide a new fault that merely
// passes through a known place.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tools/report/report.hpp"

namespace mpirewind {

struct Suppression {
  Kind kind = Kind::deadlock;
  // Shell patterns. An empty one matches anything; file, function and module must match within one frame of the stack.
  std::string call;
  std::string file;
  std::string function;
  std::string module;
  std::string through;  // the function of a library that the program called
  std::string place;    // "FILE:LINE" of the entry
};

// Throws InputError with the line and the cause.
std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& origin);
std::vector<Suppression> load_suppressions(const std::filesystem::path& file);

// Removes the findings that are matched, and lists each entry with its hits in the report.
void suppress(Report& report, const std::vector<Suppression>& suppressions);

// The lines of a suppression file that would match this finding and little else.
std::vector<std::string> suppressions_for(const Finding& finding);

}  // namespace mpirewind
