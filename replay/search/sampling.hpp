// Random runs with a guarantee, for a space that is too large to search: probabilistic concurrency testing (Burckhardt
// and others, 2010). Threads get random priorities, the highest one that can makes the next call, and at d - 1 random
// calls the one that runs drops below all others. With n threads and k calls, such a run meets any failure that needs
// only d orderings between calls with a probability of at least 1 / (n k^(d-1)).
//
// A wildcard takes the oldest message, so the order of calls decides the matches. Every other run buffers all that it
// may.
#pragma once

#include <cstdint>
#include <vector>

#include "replay/search/workers.hpp"

namespace mpirewind {

// `calls` is the length of the baseline. The run's number picks its depth and its buffering.
SearchYield sample_run(Worker& worker, std::uint64_t calls, std::uint64_t seed, std::uint64_t number);

// For each depth from 1, the probability at most that so many runs, with consecutive numbers, all miss a failure.
std::vector<double> miss_chances(std::uint64_t runs, std::size_t threads, std::uint64_t calls);

}  // namespace mpirewind
