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
Branch knomial_branch(Team team, std::uint32_t radix) {
  Branch branch;
  std::uint64_t reach = 1;
  while (reach < team.size && team.place % (reach * radix) == 0) reach *= radix;
  if (team.place != 0) branch.parent = static_cast<std::uint32_t>(team.place - team.place % (reach * radix));
  for (reach /= radix; reach > 0; reach /= radix) {
    for (std::uint64_t child = team.place + reach; child < team.place + reach * radix && child < team.size;
         child += reach) {
      branch.children.push_back(static_cast<std::uint32_t>(child));
    }
  }
  return branch;
}

// A binomial tree in which a place's parent is found by clearing its highest bit.
Branch doubling_branch(Team team) {
  Branch branch;
  if (team.place != 0) branch.parent = team.place - std::bit_floor(team.place);
  for (std::uint32_t bit = std::bit_ceil(team.place + 1); team.place + bit < team.size; bit *= 2) {
    branch.children.push_back(team.place + bit);
  }
  return branch;
}

// Each level holds the left children of the level above, and then the right ones.
Branch binary_branch(Team team) {
  Branch branch;
  const std::uint32_t width = std::bit_floor(team.place + 1);
  if (team.place != 0) branch.parent = width / 2 - 1 + (team.place + 1 - width) % (width / 2);
  for (const std::uint32_t child : {team.place + width, team.place + 2 * width}) {
    if (child < team.size) branch.children.push_back(child);
  }
  return branch;
}

Branch chain_branch(Team team) {
  Branch branch;
  if (team.place != 0) branch.parent = team.place - 1;
  if (team.place + 1 < team.size) branch.children.push_back(team.place + 1);
  return branch;
}

// The root's children are all the others, in the order of their ranks.
Branch star_branch(Team team) {
  if (team.place != 0) return {0};
  Branch branch;
  for (std::uint32_t rank = 0; rank < team.size; ++rank) {
    if (rank != team.root) branch.children.push_back((rank + team.size - team.root) % team.size);
  }
  return branch;
}

Branch branch_of(Algorithm algorithm, Team team) {
  switch (algorithm) {
    case Algorithm::chain: return chain_branch(team);
    case Algorithm::binary: return binary_branch(team);
    case Algorithm::binomial: return knomial_branch(team, 2);
    case Algorithm::doubling_tree: return doubling_branch(team);
    case Algorithm::knomial: return knomial_branch(team, knomial_radix);
    default: return star_branch(team);
  }
}

// With blocking calls, a late child holds up those after it.
bool one_at_a_time(Algorithm algorithm) {
  return algorithm == Algorithm::linear || algorithm == Algorithm::linear_sync || algorithm == Algorithm::binomial;
}

// What travels between a place and its parent in a gather or a scatter.
Bytes subtree_bytes(Algorithm algorithm, Team team, std::uint32_t place, const Blocks& blocks) {
  if (algorithm == Algorithm::binomial) return blocks[0] * std::min(1U << std::countr_zero(place), team.size - place);
  return blocks[team.place == 0 ? team.at(place) - team.first : 0];
}

}  // namespace

Steps bcast_steps(Algorithm algorithm, Team team, Bytes size) {
  if (algorithm == Algorithm::scatter_doubling || algorithm == Algorithm::scatter_ring) {
    const Blocks pieces{piece_of(size, team.size)};
    const Algorithm doubling = std::has_single_bit(team.size) ? Algorithm::recursive_doubling : Algorithm::bruck;
    const Algorithm second = algorithm == Algorithm::scatter_ring ? Algorithm::ring : doubling;
    co_yield scatter_steps(Algorithm::binomial, team, pieces);
    co_yield allgather_steps(second, team, pieces);
    co_return;
  }
  const Branch branch = branch_of(algorithm, team);
  if (team.place != 0) co_yield receive_from(team.at(branch.parent));
  for (const std::uint32_t child : branch.children)
    co_yield Step{team.at(child), nobody, size, one_at_a_time(algorithm)};
  co_yield wait_for_all();
}

Steps reduce_steps(Algorithm algorithm, Team team, Bytes size) {
  if (algorithm == Algorithm::rabenseifner) {
    co_yield halve_then_gather(team, size);
    co_return;
  }
  Branch branch = branch_of(algorithm, team);
  std::ranges::reverse(branch.children);
  for (const std::uint32_t child : branch.children) co_yield Step{nobody, team.at(child), {}, one_at_a_time(algorithm)};
  co_yield wait_for_all();
  if (team.place != 0) co_yield send_to(team.at(branch.parent), size);
}

// Here and in a scatter, both ends leave out a block that is empty.
Steps gather_steps(Algorithm algorithm, Team team, const Blocks& blocks) {
  Branch branch = branch_of(algorithm, team);
  if (algorithm == Algorithm::binomial) std::ranges::reverse(branch.children);
  const bool invites = algorithm == Algorithm::linear_sync;
  for (const std::uint32_t child : branch.children) {
    if (subtree_bytes(algorithm, team, child, blocks) == Bytes{}) continue;
    co_yield Step{invites ? team.at(child) : nobody, team.at(child), {}, one_at_a_time(algorithm)};
  }
  co_yield wait_for_all();
  if (team.place == 0 || blocks[0] == Bytes{}) co_return;
  if (invites) co_yield receive_from(team.at(0));
  co_yield send_to(team.at(branch.parent), subtree_bytes(algorithm, team, team.place, blocks));
}

Steps scatter_steps(Algorithm algorithm, Team team, const Blocks& blocks) {
  const Branch branch = branch_of(algorithm, team);
  if (team.place != 0 && blocks[0] != Bytes{}) co_yield receive_from(team.at(branch.parent));
  for (const std::uint32_t child : branch.children) {
    const Bytes size = subtree_bytes(algorithm, team, child, blocks);
    if (size != Bytes{}) co_yield Step{team.at(child), nobody, size, one_at_a_time(algorithm)};
  }
  co_yield wait_for_all();
}

}  // namespace mpirewind
