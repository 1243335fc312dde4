// Slurm starts the shell of an interactive allocation as a task of a step, so every command that is typed there
// inherits a rank and a size, though it runs once.
#pragma once

#include <functional>

#include "traces/log/launcher.hpp"

namespace mpirewind {

// Whether the rank in this process's environment is such a shell's.
bool inherits_rank_of_shell(const std::function<const char*(const char*)>& get_variable);

// What a launcher has told this very command.
Launch launch_of_command();

}  // namespace mpirewind
