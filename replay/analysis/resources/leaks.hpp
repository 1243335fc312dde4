// What processes acquired and never released, a leak for each line that acquires.
#pragma once

#include <vector>

#include "replay/analysis/resources/forecast.hpp"
#include "replay/finding.hpp"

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

// `cycles_min` is in how many cycles a leak must grow to have an accrual.
std::vector<Leak> find_leaks(const Trace& trace, std::size_t cycles_min);

// `stretch` is how many times longer than the recording the run is to be.
Finding describe_leak(const Trace& trace, const Leak& leak, double stretch);

}  // namespace mpirewind
