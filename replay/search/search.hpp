// The search over everything that MPI leaves open: the baseline run, then its checkpoints within a budget of steps, and
// a sample of random runs if that is not enough.
#pragma once

#include <cstdint>
#include <optional>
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
  std::optional<Choice> branch;  // of a lead: the answer whose continuation is unknown
};

// Lower for the route that is better to tell. No two routes tie, so every search that meets both picks the same.
std::vector<std::uint64_t> rank_of(const Route& route);

struct SearchResult {
  Coverage coverage;            // without the call sites
  std::vector<Route> failures;  // each list has the best first
  std::vector<Route> leads;
  std::vector<Route> variations;  // other answers that do no harm here, but to which the real program might react
  bool has_baseline = true;       // false if even that was cut short
};

// The same result at any number of jobs.
SearchResult search(const Program& program, const Setup& setup, const SearchLimits& limits);

}  // namespace mpirewind
