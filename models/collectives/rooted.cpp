// Collectives in which data flows from or to one root, mostly along a tree.
#include <algorithm>
#include <bit>

#include "models/collectives/algorithms.hpp"

namespace mpirewind {
namespace {

constexpr std::uint32_t knomial_radix = 4;  // Open MPI's default

// One member's neighbours in a tree, as places. Children with larger subtrees come first.
struct Branch {
  std::uint32_t parent = nobody;
  std::vector<std::uint32_t> children;
};

// A place's parent is found by clearing its lowest digit, so each subtree holds consecutive places.
Branch knomial_branch(Subgroup group, std::uint32_t radix) {
  Branch branch;
  std::uint64_t reach = 1;
  while (reach < group.size && group.place % (reach * radix) == 0) reach *= radix;
  if (group.place != 0) branch.parent = static_cast<std::uint32_t>(group.place - group.place % (reach * radix));
  for (reach /= radix; reach > 0; reach /= radix) {
    for (std::uint64_t child = group.place + reach; child < group.place + reach * radix && child < group.size;
         child += reach) {
      branch.children.push_back(static_cast<std::uint32_t>(child));
    }
  }
  return branch;
}

// A binomial tree in which a place's parent is found by clearing its highest bit.
Branch doubling_branch(Subgroup group) {
  Branch branch;
  if (group.place != 0) branch.parent = group.place - std::bit_floor(group.place);
  for (std::uint32_t bit = std::bit_ceil(group.place + 1); group.place + bit < group.size; bit *= 2) {
    branch.children.push_back(group.place + bit);
  }
  return branch;
}

// Each level holds the left children of the level above, and then the right ones.
Branch binary_branch(Subgroup group) {
  Branch branch;
  const std::uint32_t width = std::bit_floor(group.place + 1);
  if (group.place != 0) branch.parent = width / 2 - 1 + (group.place + 1 - width) % (width / 2);
  for (const std::uint32_t child : {group.place + width, group.place + 2 * width}) {
    if (child < group.size) branch.children.push_back(child);
  }
  return branch;
}

Branch chain_branch(Subgroup group) {
  Branch branch;
  if (group.place != 0) branch.parent = group.place - 1;
  if (group.place + 1 < group.size) branch.children.push_back(group.place + 1);
  return branch;
}

// The root's children are all the others, in the order of their ranks.
Branch star_branch(Subgroup group) {
  if (group.place != 0) return {0};
  Branch branch;
  for (std::uint32_t rank = 0; rank < group.size; ++rank) {
    if (rank != group.root) branch.children.push_back((rank + group.size - group.root) % group.size);
  }
  return branch;
}

Branch branch_of(Algorithm algorithm, Subgroup group) {
  switch (algorithm) {
    case Algorithm::chain: return chain_branch(group);
    case Algorithm::binary: return binary_branch(group);
    case Algorithm::overlapped:
    case Algorithm::binomial: return knomial_branch(group, 2);
    case Algorithm::doubling_tree: return doubling_branch(group);
    case Algorithm::knomial: return knomial_branch(group, knomial_radix);
    default: return star_branch(group);
  }
}

// With blocking calls, a late child holds up those after it.
bool one_at_a_time(Algorithm algorithm) {
  return algorithm == Algorithm::linear || algorithm == Algorithm::linear_sync || algorithm == Algorithm::binomial;
}

// What travels between a place and its parent in a gather or a scatter.
Bytes subtree_bytes(Algorithm algorithm, Subgroup group, std::uint32_t place, const Blocks& blocks) {
  if (algorithm == Algorithm::binomial) return blocks[0] * std::min(1U << std::countr_zero(place), group.size - place);
  return blocks[group.place == 0 ? group.at(place) - group.first : 0];
}

// The same members, with the first rank as their root.
Subgroup rooted_at_first(Subgroup group) { return {group.first, group.size, 0, group.rank()}; }

// One message between two ranks, in which the others have no part.
Step relay(Subgroup group, std::uint32_t from, std::uint32_t to, Bytes size) {
  if (from != to && group.rank() == from) return send_to(group.first + to, size);
  return from != to && group.rank() == to ? receive_from(group.first + from) : wait_for_all();
}

// MPICH's defaults, from release_gather.c and posix_coll_release_gather.h, v5.0.1.
constexpr Bytes bcast_cell{8064};
constexpr std::uint64_t bcast_cells = 4;
constexpr Bytes reduce_cell{8192};
constexpr Bytes wide_reduce_max{2048};

// Rank 0 fills the cells, and after the last one waits until all others have emptied the first.
Steps bcast_through_cells(Subgroup group, Bytes size) {
  const std::uint64_t cells = piece_of(size, bcast_cell.count).count;
  const Bytes cell = std::min(size, bcast_cell);
  const Branch branch = star_branch(group);
  for (std::uint64_t filled = 0; filled < std::min(cells, bcast_cells); ++filled) {
    if (branch.parent != nobody) co_yield receive_from(group.first);
    for (const std::uint32_t child : branch.children) co_yield start_send(group.at(child), cell);
  }
  if (cells < bcast_cells) co_return;
  if (branch.parent != nobody) co_yield send_to(group.first, {});
  for (const std::uint32_t child : branch.children) co_yield receive_from(group.at(child));
  if (cells == bcast_cells) co_return;
  if (branch.parent != nobody) co_yield receive_from(group.first);
  for (const std::uint32_t child : branch.children) co_yield start_send(group.at(child), size - cell * bcast_cells);
}

// Nobody fills a cell before its parent says so. All cells after the first count as one.
Steps reduce_through_cells(Subgroup group, Bytes size) {
  const std::uint64_t width = size <= wide_reduce_max ? 4 : 2;
  const std::uint64_t first_child = group.place * width + 1;
  const std::uint64_t end_of_children = std::min<std::uint64_t>(first_child + width, group.size);
  const Member parent = group.place == 0 ? nobody : group.at(static_cast<std::uint32_t>((group.place - 1) / width));
  // The first is as small as a broadcast's, and so is sent eagerly.
  const Bytes first = std::min(size, bcast_cell);
  for (int round = 0; round < (size <= reduce_cell ? 1 : 2); ++round) {
    co_yield receive_from(parent);
    for (std::uint64_t child = first_child; child < end_of_children; ++child) {
      co_yield start_send(group.at(static_cast<std::uint32_t>(child)), {});
      co_yield start_receive(group.at(static_cast<std::uint32_t>(child)));
    }
    co_yield wait_for_all();
    co_yield send_to(parent, round == 0 ? first : size - first);
  }
}

}  // namespace

Steps bcast_steps(Algorithm algorithm, Subgroup group, Bytes size) {
  if (algorithm == Algorithm::shared_cells || algorithm == Algorithm::new_cells) {
    if (algorithm == Algorithm::new_cells) co_yield barrier_steps(Algorithm::dissemination, group);
    co_yield relay(group, group.root, 0, size);
    co_yield bcast_through_cells(rooted_at_first(group), size);
    co_return;
  }
  if (algorithm == Algorithm::relayed) {
    co_yield relay(group, group.root, 0, size);
    co_yield bcast_steps(Algorithm::binomial, rooted_at_first(group), size);
    co_return;
  }
  if (algorithm == Algorithm::scatter_doubling || algorithm == Algorithm::scatter_ring) {
    const Blocks pieces{piece_of(size, group.size)};
    const Algorithm doubling = std::has_single_bit(group.size) ? Algorithm::recursive_doubling : Algorithm::bruck;
    const Algorithm second = algorithm == Algorithm::scatter_ring ? Algorithm::ring : doubling;
    co_yield scatter_steps(Algorithm::binomial, group, pieces);
    co_yield allgather_steps(second, group, pieces);
    co_return;
  }
  const Branch branch = branch_of(algorithm, group);
  if (group.place != 0) co_yield receive_from(group.at(branch.parent));
  for (const std::uint32_t child : branch.children)
    co_yield Step{group.at(child), nobody, size, one_at_a_time(algorithm)};
  co_yield wait_for_all();
}

Steps reduce_steps(Algorithm algorithm, Subgroup group, Bytes size) {
  if (algorithm == Algorithm::shared_cells || algorithm == Algorithm::new_cells) {
    if (algorithm == Algorithm::new_cells) co_yield barrier_steps(Algorithm::dissemination, group);
    co_yield reduce_through_cells(rooted_at_first(group), size);
    co_yield relay(group, 0, group.root, size);
    co_return;
  }
  if (algorithm == Algorithm::relayed || algorithm == Algorithm::relayed_rabenseifner) {
    const Algorithm inner = algorithm == Algorithm::relayed ? Algorithm::binomial : Algorithm::rabenseifner;
    co_yield reduce_steps(inner, rooted_at_first(group), size);
    co_yield relay(group, 0, group.root, size);
    co_return;
  }
  if (algorithm == Algorithm::rabenseifner) {
    co_yield halve_then_gather(group, size);
    co_return;
  }
  Branch branch = branch_of(algorithm, group);
  std::ranges::reverse(branch.children);
  for (const std::uint32_t child : branch.children)
    co_yield Step{nobody, group.at(child), {}, one_at_a_time(algorithm)};
  co_yield wait_for_all();
  if (group.place != 0) co_yield send_to(group.at(branch.parent), size);
}

// Here and in a scatter, both ends leave out a block that is empty.
Steps gather_steps(Algorithm algorithm, Subgroup group, const Blocks& blocks) {
  Branch branch = branch_of(algorithm, group);
  if (algorithm == Algorithm::binomial) std::ranges::reverse(branch.children);
  const bool invites = algorithm == Algorithm::linear_sync;
  for (const std::uint32_t child : branch.children) {
    if (subtree_bytes(algorithm, group, child, blocks) == Bytes{}) continue;
    co_yield Step{invites ? group.at(child) : nobody, group.at(child), {}, one_at_a_time(algorithm)};
  }
  co_yield wait_for_all();
  if (group.place == 0 || blocks[0] == Bytes{}) co_return;
  if (invites) co_yield receive_from(group.at(0));
  co_yield Step{.to = group.at(branch.parent),
                .size = subtree_bytes(algorithm, group, group.place, blocks),
                .synchronous = algorithm == Algorithm::synchronous};
}

Steps scatter_steps(Algorithm algorithm, Subgroup group, const Blocks& blocks) {
  const Branch branch = branch_of(algorithm, group);
  if (group.place != 0 && blocks[0] != Bytes{}) co_yield receive_from(group.at(branch.parent));
  for (const std::uint32_t child : branch.children) {
    const Bytes size = subtree_bytes(algorithm, group, child, blocks);
    if (size != Bytes{}) co_yield Step{group.at(child), nobody, size, one_at_a_time(algorithm)};
  }
  co_yield wait_for_all();
}

}  // namespace mpirewind
