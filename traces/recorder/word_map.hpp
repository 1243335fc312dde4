#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "traces/log/traffic.hpp"

namespace mpirewind::recorder {

// Maps words to small numbers. It is consulted several times in each MPI call, where std::unordered_map would divide
// and allocate.
class WordMap {
 public:
  static constexpr std::int32_t missing = -1;

  std::size_t size() const { return size_; }
  std::int32_t find(std::uint64_t key) const { return cells_[locate(key)].value; }

  void set(std::uint64_t key, std::int32_t value) {
    Cell& cell = cells_[locate(key)];
    if (cell.value == missing) ++size_;
    cell = {key, value};
    if (size_ * 2 > mask_) grow();
  }

  void clear() {
    std::ranges::fill(cells_, Cell{});
    size_ = 0;
  }

  // Later cells move up into the hole, so that no probe ends early.
  void erase(std::uint64_t key) {
    std::size_t hole = locate(key);
    if (cells_[hole].value == missing) return;
    for (std::size_t at = (hole + 1) & mask_; cells_[at].value != missing; at = (at + 1) & mask_) {
      if (((at - home(cells_[at].key)) & mask_) < ((at - hole) & mask_)) continue;
      cells_[hole] = cells_[at];
      hole = at;
    }
    cells_[hole].value = missing;
    --size_;
  }

 private:
  struct Cell {
    std::uint64_t key = 0;
    std::int32_t value = missing;
  };

  std::size_t home(std::uint64_t key) const { return (key ^ key >> 29U) * 0x9e3779b97f4a7c15U >> 36U & mask_; }
  std::size_t locate(std::uint64_t key) const {
    std::size_t at = home(key);
    while (cells_[at].value != missing && cells_[at].key != key) at = (at + 1) & mask_;
    return at;
  }
  [[gnu::noinline]] void grow() {
    std::vector<Cell> old(cells_.size() * 2);
    old.swap(cells_);
    mask_ = cells_.size() - 1;
    for (const Cell& cell : old) {
      if (cell.value != missing) cells_[locate(cell.key)] = cell;
    }
  }

  std::size_t mask_ = 7;
  std::vector<Cell> cells_ = std::vector<Cell>(mask_ + 1);
  std::size_t size_ = 0;
};

class Counters {
 public:
  std::int64_t& operator[](std::uint64_t key) {
    const std::int32_t place = places_.find(key);
    return place != WordMap::missing ? counts_[place].second : add(key);
  }
  const TrafficCounts& list() const { return counts_; }

 private:
  [[gnu::noinline]] std::int64_t& add(std::uint64_t key) {
    places_.set(key, static_cast<std::int32_t>(counts_.size()));
    return counts_.emplace_back(key, 0).second;
  }

  WordMap places_;
  TrafficCounts counts_;
};

}  // namespace mpirewind::recorder
