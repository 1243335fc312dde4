#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "replay/diagnosis/diagnosis.hpp"
#include "replay/witnesses/witness_run.hpp"

namespace mpirewind {

// Delta debugging (Zeller and Hildebrandt, 2002): runs of items are dropped, and then runs half as long. A drop stands
// if `still_fails` with the items that are left.
template <typename Item>
void drop_runs(std::vector<Item>& items, std::size_t longest_run, auto still_fails, auto may_go_on) {
  for (std::size_t length = longest_run; length > 0; length = length == 1 ? 0 : (length + 1) / 2) {
    for (std::size_t first = 0; first < items.size() && may_go_on();) {
      std::vector<Item> fewer = items;
      const auto from = fewer.begin() + static_cast<std::ptrdiff_t>(first);
      fewer.erase(from, from + static_cast<std::ptrdiff_t>(std::min(length, fewer.size() - first)));
      if (still_fails(fewer)) {
        items = std::move(fewer);
      } else {
        first += length;
      }
    }
  }
}

// The failure of the same cause in this run, with evidence that is no weaker.
std::optional<Diagnosis> find_again(const WitnessRun& run, const Diagnosis& failure);

// Fewer choices that lead to the same failure. Earlier ones are dropped first, so that the latest remain.
// `may_spend` is asked for the steps of each further run.
std::vector<Choice> shrink(const WitnessRun& whole, const Setup& setup, const Diagnosis& failure,
                           const std::function<bool(std::uint64_t)>& may_spend);

}  // namespace mpirewind
