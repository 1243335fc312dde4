// The terms that laws are made of: the expressions that MPI programs commonly compute from their rank, their number of
// ranks, their problem size and the counters of their loops.
//
// Each has a cost, which is roughly the number of bits that it takes to write down. Terms that programs use in place of
// each other, such as a quotient that is rounded up and one that is rounded down, cost the same. Where recordings
// cannot tell them apart, both then remain, and a law holds only as far as they agree.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "sim/program/extrapolation/grid.hpp"

namespace mpirewind::laws {

// Whose rank and size a term reads.
enum class Scope : std::uint8_t { local, world, peer };

struct Term {
  using Value = std::function<std::int64_t(const Situation&, Member)>;

  std::string name;  // r and n stand for the rank and size of its scope, s for the problem size, i to l for counters
  int cost = 0;
  Value value;                 // may be `undefined`
  const Grid* grid = nullptr;  // that it reads
  Scope scope = Scope::local;

  std::int64_t operator()(const Situation& situation) const {
    if (scope == Scope::peer) return value(situation, {situation.peer, situation.local.size});
    return value(situation, scope == Scope::world ? situation.world : situation.local);
  }
};

using Terms = std::vector<Term>;

// Terms point into it, and it keeps what they have computed, so it serves one thread.
struct Vocabulary {
  // The counts of ranks are in ascending order.
  Vocabulary(std::span<const std::int64_t> recorded_counts, bool sizes_differ);
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary& operator=(const Vocabulary&) = delete;

  bool ranks_grow;
  bool problem_grows;
  std::deque<Grid> grids;
  Terms ranks;                        // peers, roots and members; may be `nobody`
  std::vector<Terms> neighbourhoods;  // each the peers that one bounded layout gives a rank
  Terms variables;                    // the plainest numbers, of which a law may add two
  Terms numbers;
  Terms depths;        // of a tree or a butterfly
  Terms shares;        // of the problem size; they grow with it
  Terms fixed_shares;  // the same, at what they cost for a total that the program keeps fixed
  Terms conditions;    // 0 or 1
};

// How many rounds a butterfly of this many ranks has.
std::int64_t tree_depth(std::int64_t ranks);

}  // namespace mpirewind::laws
