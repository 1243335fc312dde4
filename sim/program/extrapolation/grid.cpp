#include "sim/program/extrapolation/grid.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace mpirewind::laws {
namespace {

std::optional<Triple> regular_extents(std::int64_t ranks, std::size_t axes) {
  const std::int64_t side = std::llround(std::pow(static_cast<double>(ranks), 1.0 / static_cast<double>(axes)));
  const Triple extents{side, side, axes == 3 ? side : 1};
  return extents[0] * extents[1] * extents[2] == ranks ? std::optional(extents) : std::nullopt;
}

Triple balanced_extents(std::int64_t ranks, std::size_t axes) {
  Triple best{ranks, 1, 1};
  const auto spread = [axes](const Triple& extents) { return extents[0] - extents[axes - 1]; };
  for (std::int64_t last = 1; last == 1 || (axes == 3 && last * last * last <= ranks); ++last) {
    for (std::int64_t middle = last; last * middle * middle <= ranks; ++middle) {
      const Triple extents{ranks / (last * middle), middle, last};
      if (ranks % (last * middle) == 0 && std::pair(spread(extents), extents) < std::pair(spread(best), best))
        best = extents;
    }
  }
  return best;
}

Triple greedy_extents(std::int64_t ranks, std::size_t axes) {
  std::vector<std::int64_t> primes;
  for (std::int64_t factor = 2; ranks > 1; ++factor) {
    for (; ranks % factor == 0; ranks /= factor) primes.insert(primes.begin(), factor);
  }
  Triple extents{1, 1, 1};
  for (const std::int64_t prime : primes) *std::min_element(extents.begin(), extents.begin() + axes) *= prime;
  std::ranges::sort(extents, std::greater());
  return extents;
}

}  // namespace

std::optional<Triple> Grid::lay_out(std::int64_t ranks) const {
  if (ranks < 1 || (shape_ == Shape::fixed && ranks % width_ != 0)) return std::nullopt;
  Triple extents{ranks, 1, 1};
  if (shape_ == Shape::regular) return regular_extents(ranks, axes_);
  if (shape_ == Shape::balanced) extents = balanced_extents(ranks, axes_);
  if (shape_ == Shape::greedy) extents = greedy_extents(ranks, axes_);
  if (shape_ == Shape::fixed) extents = {width_, ranks / width_, 1};
  if (reversed_) std::reverse(extents.begin(), extents.begin() + axes_);
  for (std::size_t axis = 0; axis < axes_; ++axis) {
    if (held_[axis] != 0 && held_[axis] != extents[axis]) return std::nullopt;
  }
  return extents;
}

void Grid::hold_extents_shared_by(std::span<const std::int64_t> counts) {
  if (std::ranges::count(counts, counts.front()) == std::ssize(counts)) return;
  Triple shared = lay_out(counts.front()).value_or(Triple{});
  for (const std::int64_t count : counts) {
    const Triple extents = lay_out(count).value_or(Triple{});
    for (std::size_t axis = 0; axis < axes_; ++axis) {
      if (extents[axis] != shared[axis]) shared[axis] = 0;
    }
  }
  held_ = shared;
}

std::string Grid::name() const {
  if (shape_ == Shape::line) return "line";
  if (shape_ == Shape::regular) return axes_ == 2 ? "square" : "cube";
  if (shape_ == Shape::fixed) return reversed_ ? fmt::format("grid_Nx{}", width_) : fmt::format("grid_{}xN", width_);
  return fmt::format("{}{}{}", shape_ == Shape::greedy ? "greedy_dims" : "dims", axes_, reversed_ ? "" : "_transposed");
}

const Triple* Grid::extents(std::int64_t ranks) const {
  if (ranks == last_ranks_) return last_;
  const auto [entry, added] = known_.try_emplace(ranks);
  if (added) entry->second = lay_out(ranks);
  last_ranks_ = ranks;
  return last_ = entry->second ? &*entry->second : nullptr;
}

std::int64_t Grid::extent(Member member, std::size_t axis) const {
  const Triple* all = extents(member.size);
  return all == nullptr ? undefined : (*all)[axis];
}

std::int64_t Grid::coordinate(Member member, std::size_t axis) const {
  const Triple* all = extents(member.size);
  if (all == nullptr || member.rank < 0) return undefined;
  std::int64_t rest = member.rank;
  for (std::size_t faster = 0; faster < axis; ++faster) rest /= (*all)[faster];
  return rest % (*all)[axis];
}

std::int64_t Grid::neighbour(Member member, const Triple& offset, Edges edges) const {
  const Triple* all = extents(member.size);
  if (all == nullptr || member.rank < 0) return undefined;
  std::int64_t found = 0;
  std::int64_t stride = 1;
  for (std::size_t axis = 0; axis < axes_; ++axis) {
    const std::int64_t extent = (*all)[axis];
    const std::int64_t moved = member.rank / stride % extent + offset[axis];
    if (edges == Edges::open && (moved < 0 || moved >= extent)) return nobody;
    found += (moved % extent + extent) % extent * stride;
    stride *= extent;
  }
  return edges == Edges::periodic_to_others && found == member.rank ? nobody : found;
}

std::int64_t Grid::nth_in_slice(Member member, unsigned axes, std::int64_t nth) const {
  const Triple* all = extents(member.size);
  if (all == nullptr || member.rank < 0) return undefined;
  std::int64_t found = 0;
  std::int64_t stride = 1;
  for (std::size_t axis = 0; axis < axes_; ++axis) {
    const std::int64_t extent = (*all)[axis];
    const bool runs = (axes >> axis & 1U) != 0;
    found += (runs ? nth : member.rank / stride) % extent * stride;
    if (runs) nth /= extent;
    stride *= extent;
  }
  return nth == 0 ? found : undefined;
}

std::deque<Grid> usual_grids(std::span<const std::int64_t> recorded_counts) {
  using enum Grid::Shape;
  std::deque<Grid> grids{{line, 1}};
  for (const std::size_t axes : {2, 3}) {
    grids.emplace_back(regular, axes);
    for (const Grid::Shape shape : {balanced, greedy}) {
      for (const bool reversed : {true, false})
        grids.emplace_back(shape, axes, reversed).hold_extents_shared_by(recorded_counts);
    }
  }
  for (const std::int64_t width : {2, 3, 4, 8}) {
    for (const bool reversed : {false, true}) grids.emplace_back(fixed, 2, reversed, width);
  }
  return grids;
}

}  // namespace mpirewind::laws
