// What the loops of a program would acquire or release in branches that a run has not taken yet, or will stop taking.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "traces/log/program_text.hpp"

namespace mpirewind {

// The facts from `will_acquire` on, of each file, given the run's stacks.
std::map<std::string, std::vector<LineFact>> unrun_branches(const ProgramText& program,
                                                            const std::vector<Stack>& stacks);

}  // namespace mpirewind
