#pragma once

#include <string>
#include <vector>

namespace mpirewind {

// Runs the command that the words after the program's name ask for, and returns its exit status.
int dispatch(const std::vector<std::string>& words);

}  // namespace mpirewind
