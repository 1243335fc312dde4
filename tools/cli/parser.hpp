#pragma once

#include <string>
#include <vector>

#include "tools/cli/options.hpp"

namespace mpirewind {

// Stores the words that follow a command's name in the targets of its options. Throws InputError on bad usage.
void parse_options(const Options& options, std::vector<std::string> words);

}  // namespace mpirewind
