// Explores every future of one checkpoint, up to the states of the others, which are explored on their own.
//
// Several workers follow branches ahead of their turn, each against the states that had been met when they began. Their
// results are then booked in order, and each only as far as a single worker would have gone. So the result does not
// depend on how many there are.
#pragma once

#include <functional>

#include "replay/search/baseline.hpp"
#include "replay/search/workers.hpp"

namespace mpirewind {

struct Exploration {
  const Baseline& baseline;
  std::size_t checkpoint = 0;
  std::uint64_t budget = 0;
  const std::function<bool(std::uint64_t)>& keep_going;  // is asked now and then, with the steps spent since
};

// Paths with fewer changes come first, so a small budget is spent on the likeliest failures. `helpers` may be null, and
// otherwise include the worker.
SearchYield explore(const Exploration& exploration, Worker& worker, Workers* helpers);

}  // namespace mpirewind
