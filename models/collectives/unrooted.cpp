// Barriers, and the collectives in which every member gets a block from every other.
#include <algorithm>
#include <array>

#include "models/collectives/algorithms.hpp"

namespace mpirewind {
namespace {

Steps disseminate(Subgroup group) {
  for (std::uint32_t distance = 1; distance < group.size; distance *= 2) {
    co_yield Step{group.ahead(distance), group.behind(distance)};
  }
}

// The group's size is a power of two.
Steps allgather_by_doubling(Subgroup group, const Blocks& blocks) {
  for (std::uint32_t bit = 1; bit < group.size; bit *= 2) {
    const Member partner = group.at(group.place ^ bit);
    co_yield Step{partner, partner, blocks.sum(group.place & ~(bit - 1), bit)};
  }
}

Steps allgather_by_bruck(Subgroup group, const Blocks& blocks) {
  for (std::uint32_t distance = 1; distance < group.size; distance *= 2) {
    const Bytes size = blocks.sum(group.place, std::min(distance, group.size - distance));
    co_yield Step{group.behind(distance), group.ahead(distance), size};
  }
}

Steps allgather_by_ring(Subgroup group, const Blocks& blocks) {
  for (std::uint32_t round = 0; round + 1 < group.size; ++round) {
    co_yield Step{group.ahead(1), group.behind(1), blocks[(group.place + group.size - round) % group.size]};
  }
}

// The group's size is even. Members pair up with their two neighbours in turn, and pass on the pair of blocks that they
// got last.
Steps allgather_by_neighbours(Subgroup group, const Blocks& blocks) {
  const bool even = group.place % 2 == 0;
  const std::array partners{even ? group.ahead(1) : group.behind(1), even ? group.behind(1) : group.ahead(1)};
  co_yield Step{partners[0], partners[0], blocks[group.place]};
  const std::uint32_t own_pair = group.place - group.place % 2;
  for (std::uint32_t round = 1; round < group.size / 2; ++round) {
    const std::uint32_t distance = round - round % 2;
    const bool from_ahead = even == (round % 2 == 1);
    const std::uint32_t pair = (own_pair + (from_ahead ? distance : group.size - distance)) % group.size;
    co_yield Step{partners[round % 2], partners[round % 2], blocks.sum(pair, 2)};
  }
}

Steps allgather_via_root(Subgroup group, const Blocks& blocks) {
  const Blocks own{blocks[group.place]};
  const Blocks& gathered = group.place == 0 ? blocks : own;
  co_yield gather_steps(Algorithm::linear, group, gathered);
  co_yield bcast_steps(Algorithm::binomial, group, blocks.sum(0, group.size));
}

// Each round moves the blocks whose distance to go has that round's bit set.
Steps alltoall_by_bruck(Subgroup group, Bytes block) {
  for (std::uint32_t bit = 1; bit < group.size; bit *= 2) {
    const std::uint32_t moved = group.size / (2 * bit) * bit + (std::max(group.size % (2 * bit), bit) - bit);
    co_yield Step{group.ahead(bit), group.behind(bit), block * moved};
  }
}

}  // namespace

Steps barrier_steps(Algorithm algorithm, Subgroup group) {
  if (algorithm == Algorithm::dissemination) {
    co_yield disseminate(group);
  } else if (algorithm == Algorithm::recursive_doubling) {
    co_yield allreduce_steps(algorithm, group, {});
  } else {
    co_yield reduce_steps(algorithm, group, {});
    co_yield bcast_steps(algorithm, group, {});
  }
}

Steps allgather_steps(Algorithm algorithm, Subgroup group, const Blocks& blocks) {
  if (algorithm == Algorithm::recursive_doubling) {
    co_yield allgather_by_doubling(group, blocks);
  } else if (algorithm == Algorithm::bruck) {
    co_yield allgather_by_bruck(group, blocks);
  } else if (algorithm == Algorithm::ring) {
    co_yield allgather_by_ring(group, blocks);
  } else if (algorithm == Algorithm::neighbour_exchange) {
    co_yield allgather_by_neighbours(group, blocks);
  } else if (algorithm == Algorithm::via_root) {
    co_yield allgather_via_root(group, blocks);
  } else {
    const Blocks own{blocks[group.place]};
    co_yield alltoall_steps(Algorithm::flat, group, own, blocks);
  }
}

Steps alltoall_steps(Algorithm algorithm, Subgroup group, const Blocks& sent, const Blocks& received) {
  if (algorithm == Algorithm::bruck) {
    co_yield alltoall_by_bruck(group, sent[0]);
    co_return;
  }
  for (std::uint32_t distance = 1; distance < group.size; ++distance) {
    Step step{group.ahead(distance), group.behind(distance), sent[(group.place + distance) % group.size]};
    if (algorithm == Algorithm::flat) {
      step.waits = false;
      if (step.size == Bytes{}) step.to = nobody;
      if (received[(group.place + group.size - distance) % group.size] == Bytes{}) step.from = nobody;
    }
    co_yield step;
  }
  co_yield wait_for_all();
}

}  // namespace mpirewind
