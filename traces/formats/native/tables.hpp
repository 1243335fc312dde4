// Everything in a native file but the calls.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// What the numbers in a file's calls stand for here. They differ if another release wrote it.
struct Renumbering {
  std::vector<std::string> functions;
  std::vector<Outcome> outcomes;
  std::vector<ErrorClass> errors;
  std::vector<Reduction> reductions;
  bool needed = false;
};

struct NativeTables {
  Trace trace;                    // with empty threads
  std::vector<Position> lengths;  // that the threads should reach, process by process
  Renumbering renumbering;
};

std::string pack_tables(const Trace& trace);
NativeTables unpack_tables(std::string_view packed);

}  // namespace mpirewind
