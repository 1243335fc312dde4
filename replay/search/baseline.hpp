// The run in which every answer is as recorded, and nothing is buffered or left early that need not be. Its deadlocks
// are the predicted ones. For a program that cannot react, it is the whole search (Kahn, 1974: such a network has one
// history). Otherwise it leaves copies of itself along the trace, from which the other orders are explored.
#pragma once

#include <functional>
#include <map>
#include <unordered_set>
#include <vector>

#include "replay/search/search_strategy.hpp"

namespace mpirewind {

struct Checkpoint {
  SearchPath path;
  std::uint64_t situation = 0;  // the same wherever the same code asks the same question
  bool novel = false;           // among the first in its situation
};

struct Baseline {
  // The steps of the machine between which a call site had questions.
  struct Asking {
    EventRef call;
    std::uint64_t first = 0;
    std::uint64_t last = 0;
  };

  SearchYield yield;
  std::vector<Checkpoint> checkpoints;        // the first is at the first question
  std::unordered_set<std::uint64_t> reached;  // their fingerprints
  std::map<std::uint64_t, Asking> asked;      // by call site
  std::uint64_t calls = 0;
  std::uint64_t listing_steps = 0;  // what a run takes on top that lists the options of every question
};

// It is run to the end whatever the budget, unless `keep_going` says no. `allowance` bounds the steps that go into
// stopping at questions.
Baseline run_baseline(const SearchSpace& space, std::uint64_t allowance, const std::function<bool()>& keep_going);

}  // namespace mpirewind
