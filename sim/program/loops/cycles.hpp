// The repeating part of a whole run. One thread's main loop leads, and every loop that exchanges messages or shares
// collectives with it, directly or not, is cut into the same number of cycles. So a cycle of the run is one step of
// each worker and as many rounds of the master as there are workers, and includes the jobs that it spawns.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "sim/program/growth/allocations.hpp"

namespace mpirewind {

class Program;

struct Cycles {
  std::vector<Loop> loops;            // the leader first. Another's cycle may be empty
  std::map<JobId, std::size_t> jobs;  // those that belong to one cycle, with that cycle
  CycleRange steady;                  // the late cycles that further ones would repeat
  // The sites of each process that grow with these cycles.
  std::map<ProcessId, std::vector<Allocation>> growing;

  std::size_t count() const { return loops.front().cycles(); }
};

// The ways to read the run as cycles, likeliest first; none if nothing repeats.
std::vector<Cycles> find_cycles(const Program& program);

// What is wrong with --cycles on a trace without a loop.
inline constexpr const char* no_repeating_part =
    "--cycles: the trace has no repeating part; record at least two cycles";

}  // namespace mpirewind
