// The search over everything that MPI leaves open: the baseline run, then its checkpoints within a budget of steps.
#pragma once

#include <vector>

#include "models/setup.hpp"
#include "replay/diagnosis/assessment.hpp"
#include "replay/tasks/request.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// The choices that lead somewhere, in order, without those that are as recorded.
struct Route {
  Fidelity fidelity = Fidelity::exact;
  std::vector<Choice> choices;
};

struct SearchResult {
  Coverage coverage;
  std::vector<Route> failures;  // best first
  std::vector<Route> leads;     // and after them, the variations at other call sites
};

// The same result at any number of jobs.
SearchResult search(const Program& program, const Setup& setup, const SearchLimits& limits);

// For a program that has no question to ask and that finished with nothing buffered, which is its one schedule.
SearchResult sole_schedule(const Program& program, std::uint64_t steps);

}  // namespace mpirewind
