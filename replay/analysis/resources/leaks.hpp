// What processes acquired and never released, a leak for each line that acquires.
#pragma once

#include <vector>

#include "replay/analysis/resources/forecast.hpp"

namespace mpirewind {

// What one process is left with.
struct Unreleased {
  ProcessId process = ProcessId::none;
  std::vector<EventRef> made;
};

// How a leak grew in a loop that carries its thread's work to the end.
struct LeakGrowth {
  std::size_t unreleased = 0;
  std::size_t cycles = 0;               // of the loop
  std::size_t growing = 0;              // those that added to it
  std::vector<std::uint64_t> by_cycle;  // what it had kept by the end of each
  std::size_t kept = 0;                 // in all
};

struct Leak {
  Holding holding = Holding::communicator;
  std::vector<Unreleased> by_process;
  std::optional<LeakGrowth> growth;  // the longest
};

// In how many cycles a leak must grow to be an error.
inline constexpr std::size_t error_cycles_min = 10;
// A run that was cut short might have released it all later, or have been setting up. No set-up is this long.
inline constexpr std::size_t unfinished_error_cycles_min = 1000;

// `cycles_min` is in how many cycles a leak must grow to have a LeakGrowth.
std::vector<Leak> find_leaks(const Program& program, std::size_t cycles_min);

}  // namespace mpirewind
