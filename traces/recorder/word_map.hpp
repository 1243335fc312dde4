#pragma once

#include <cstdint>
#include <vector>

namespace mpirewind::recorder {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return hash ^ hash >> 32U;
}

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

  std::size_t home(std::uint64_t key) const { return mix(0, key) & mask_; }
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

  std::size_t mask_ = 63;
  std::vector<Cell> cells_ = std::vector<Cell>(mask_ + 1);
  std::size_t size_ = 0;
};

}  // namespace mpirewind::recorder
