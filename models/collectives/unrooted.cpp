// Barriers, and the collectives in which every member gets a block from every other.
#include <algorithm>
#include <array>

#include "models/collectives/algorithms.hpp"

namespace mpirewind {
namespace {

Steps disseminate(Team team) {
  for (std::uint32_t distance = 1; distance < team.size; distance *= 2) {
    co_yield Step{team.ahead(distance), team.behind(distance)};
  }
}

// The team's size is a power of two.
Steps allgather_by_doubling(Team team, const Blocks& blocks) {
  for (std::uint32_t bit = 1; bit < team.size; bit *= 2) {
    const Member partner = team.at(team.place ^ bit);
    co_yield Step{partner, partner, blocks.sum(team.place & ~(bit - 1), bit)};
  }
}

Steps allgather_by_bruck(Team team, const Blocks& blocks) {
  for (std::uint32_t distance = 1; distance < team.size; distance *= 2) {
    const Bytes size = blocks.sum(team.place, std::min(distance, team.size - distance));
    co_yield Step{team.behind(distance), team.ahead(distance), size};
  }
}

Steps allgather_by_ring(Team team, const Blocks& blocks) {
  for (std::uint32_t round = 0; round + 1 < team.size; ++round) {
    co_yield Step{team.ahead(1), team.behind(1), blocks[(team.place + team.size - round) % team.size]};
  }
}

// The team's size is even. Members pair up with their two neighbours in turn, and pass on the pair of blocks that they
// got last.
Steps allgather_by_neighbours(Team team, const Blocks& blocks) {
  const bool even = team.place % 2 == 0;
  const std::array partners{even ? team.ahead(1) : team.behind(1), even ? team.behind(1) : team.ahead(1)};
  co_yield Step{partners[0], partners[0], blocks[team.place]};
  const std::uint32_t own_pair = team.place - team.place % 2;
  for (std::uint32_t round = 1; round < team.size / 2; ++round) {
    const std::uint32_t distance = round - round % 2;
    const bool from_ahead = even == (round % 2 == 1);
    const std::uint32_t pair = (own_pair + (from_ahead ? distance : team.size - distance)) % team.size;
    co_yield Step{partners[round % 2], partners[round % 2], blocks.sum(pair, 2)};
  }
}

Steps allgather_via_root(Team team, const Blocks& blocks) {
  const Blocks own{blocks[team.place]};
  const Blocks& gathered = team.place == 0 ? blocks : own;
  co_yield gather_steps(Algorithm::linear, team, gathered);
  co_yield bcast_steps(Algorithm::binomial, team, blocks.sum(0, team.size));
}

// Each round moves the blocks whose distance to go has that round's bit set.
Steps alltoall_by_bruck(Team team, Bytes block) {
  for (std::uint32_t bit = 1; bit < team.size; bit *= 2) {
    const std::uint32_t moved = team.size / (2 * bit) * bit + (std::max(team.size % (2 * bit), bit) - bit);
    co_yield Step{team.ahead(bit), team.behind(bit), block * moved};
  }
}

}  // namespace

Steps barrier_steps(Algorithm algorithm, Team team) {
  if (algorithm == Algorithm::dissemination) {
    co_yield disseminate(team);
  } else if (algorithm == Algorithm::recursive_doubling) {
    co_yield allreduce_steps(algorithm, team, {});
  } else {
    co_yield reduce_steps(algorithm, team, {});
    co_yield bcast_steps(algorithm, team, {});
  }
}

Steps allgather_steps(Algorithm algorithm, Team team, const Blocks& blocks) {
  if (algorithm == Algorithm::recursive_doubling) {
    co_yield allgather_by_doubling(team, blocks);
  } else if (algorithm == Algorithm::bruck) {
    co_yield allgather_by_bruck(team, blocks);
  } else if (algorithm == Algorithm::ring) {
    co_yield allgather_by_ring(team, blocks);
  } else if (algorithm == Algorithm::neighbour_exchange) {
    co_yield allgather_by_neighbours(team, blocks);
  } else if (algorithm == Algorithm::via_root) {
    co_yield allgather_via_root(team, blocks);
  } else {
    const Blocks own{blocks[team.place]};
    co_yield alltoall_steps(Algorithm::flat, team, own, blocks);
  }
}

Steps alltoall_steps(Algorithm algorithm, Team team, const Blocks& sent, const Blocks& received) {
  if (algorithm == Algorithm::bruck) {
    co_yield alltoall_by_bruck(team, sent[0]);
    co_return;
  }
  for (std::uint32_t distance = 1; distance < team.size; ++distance) {
    Step step{team.ahead(distance), team.behind(distance), sent[(team.place + distance) % team.size]};
    if (algorithm == Algorithm::flat) {
      step.waits = false;
      if (step.size == Bytes{}) step.to = nobody;
      if (received[(team.place + team.size - distance) % team.size] == Bytes{}) step.from = nobody;
    }
    co_yield step;
  }
  co_yield wait_for_all();
}

}  // namespace mpirewind
