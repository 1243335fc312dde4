// Explores every future of one checkpoint, up to the states of the others, which are explored on their own.
//
// At each stop one question is taken up. Either it gets one of its present answers, and then it may as well get it
// now, or it gets one that has yet to come, and then it is postponed. Only for a postponed question's sake is anything
// buffered or left early, and only by processes that could bring that answer about. This is a stubborn-set reduction
// (Valmari, 1990): it reaches every state in which nothing can move, and every match.
#pragma once

#include <functional>

#include "replay/search/baseline.hpp"

namespace mpirewind {

// Paths with fewer changes come first, so a small budget is spent on the likeliest failures. `keep_going` is asked now
// and then, with the steps spent.
SearchYield explore(const SearchSpace& space, const Baseline& baseline, std::size_t checkpoint, std::uint64_t budget,
                    const std::function<bool(std::uint64_t)>& keep_going);

}  // namespace mpirewind
