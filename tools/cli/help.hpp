// The text of --help.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "tools/cli/command.hpp"

namespace mpirewind {

// What is said of the program as a whole.
About about_program();

// Such as "-o, --output TRACE".
std::string synopsis_of(const Parameter& parameter);

std::string program_help(std::span<const std::unique_ptr<Command>> commands);
std::string command_help(const About& about, const Options& options);

}  // namespace mpirewind
