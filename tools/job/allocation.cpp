#include "tools/job/allocation.hpp"

#include <unistd.h>

#include <cstdlib>

namespace mpirewind {

bool inherits_rank_of_shell(const std::function<const char*(const char*)>& get_variable) {
  constexpr unsigned long first_special_step = 0xfffffff0;  // such as that of salloc's shell
  const char* const step = get_variable("SLURM_STEP_ID");
  const char* const task_pid = get_variable("SLURM_TASK_PID");
  // Slurm never sets these, so another launcher has come after it.
  const auto marks = {"OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID", "PALS_RANKID", "FLUX_TASK_RANK"};
  if (step == nullptr || std::ranges::any_of(marks, get_variable)) return false;
  if (std::strtoul(step, nullptr, 10) >= first_special_step) return true;
  // Only under `srun --pty` does a task lead a session, and only a shell with a prompt puts its commands in other
  // groups. SLURM_PTY_PORT does not tell, since the tasks of further steps inherit it.
  const pid_t task = task_pid != nullptr ? std::atoi(task_pid) : 0;
  return task > 0 && getsid(task) == task && getpgrp() != task;
}

Launch launch_of_command() { return inherits_rank_of_shell(std::getenv) ? Launch() : current_launch(); }

}  // namespace mpirewind
