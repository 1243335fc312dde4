// The facts that need a program's files as one text, and its run: those from `will_acquire` on.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "traces/log/program_text.hpp"

namespace mpirewind {

// By file.
std::map<std::string, std::vector<LineFact>> facts_of_program(const ProgramText& program,
                                                              const std::vector<Stack>& stacks);

}  // namespace mpirewind
