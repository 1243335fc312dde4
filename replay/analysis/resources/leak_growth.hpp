// Which of a process's allocation sites leak with a loop.
#pragma once

#include <vector>

#include "replay/diagnosis/causes.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

struct LeakGrowth {
  Allocation site;
  LeakInCycles counts;
  bool is_habit = false;  // it grew over habit_cycles_min cycles, of its loop or of one inside it
};

// Those of this thread's loops, which grew in `cycles_min` cycles at least.
std::vector<LeakGrowth> find_leak_growth(const Program& program, ThreadId thread, std::size_t cycles_min);

}  // namespace mpirewind
