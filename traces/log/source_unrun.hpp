// What the loops of a program would acquire or release in branches that a run has not taken yet.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "traces/log/program_text.hpp"

namespace mpirewind {

// The facts from `will_acquire` on, of each file, given the lines of each in the run's
// stacks.
std::map<std::string, std::vector<LineFact>> unrun_branches(
    const ProgramText& program, const std::map<std::string, std::set<std::uint32_t>>& lines_run);

}  // namespace mpirewind
