// Which algorithm a library runs for a collective call. The choice decides more than speed: it settles who may leave
// before a late member has arrived, and so whether a program that relies on that hangs.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

class TomlTable;

// The calls that share a set of rules. Nonblocking forms go with their blocking ones.
enum class Collective : std::uint8_t {
  barrier,  // also making a communicator, and collective calls on windows and files
  bcast,
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,  // and the w form
  reduce,
  allreduce,
  reduce_scatter,
  scan,  // and the exclusive form
  neighbour,
};
inline constexpr std::size_t collective_count = index(Collective::neighbour) + 1;

// docs/models.md describes each.
enum class Algorithm : std::uint8_t {
  none,  // no data, so the call returns at once
  flat,
  linear,
  linear_sync,
  chain,
  binary,
  binomial,
  doubling_tree,
  knomial,
  scatter_doubling,
  scatter_ring,
  recursive_doubling,
  recursive_halving,
  rabenseifner,
  dissemination,
  bruck,
  ring,
  neighbour_exchange,
  pairwise,
  via_root,
  synchronous,
  overlapped,
  relayed,
  relayed_rabenseifner,
  doubling_bcast,
  shared_cells,
  new_cells,
};

// As library files spell it, such as "bruck" or "recursive-doubling".
std::string_view name_of(Algorithm algorithm);
std::optional<Algorithm> find_algorithm(std::string_view name);

// What a library looks at when it chooses.
struct CollectiveShape {
  Collective collective = Collective::barrier;
  std::uint32_t ranks = 1;
  Bytes block;  // what one member gives to or takes from another; the mean of a v form that all members know in full
  Bytes total;  // the blocks of all members together
  std::uint64_t elements = 0;  // that a reduction can share out; a user's operator counts as one
  bool on_one_node = false;
  Function function = Function::Other;
  // Its number among the communicator's blocking broadcasts and reductions with data, and that of the last one of its
  // own kind. 0 if there is none, or under MPI_THREAD_MULTIPLE.
  std::uint64_t nth_rooted = 0;
  std::uint64_t last_alike = 0;
};

Collective collective_of(const Call& call);

// The shape of a call by any member of an intracommunicator of `ranks`. `scale` multiplies its sizes.
CollectiveShape shape_of(const Trace& trace, const Call& call, std::uint32_t ranks, double scale = 1);

class CollectiveRules {
 public:
  // Reads the library's [collective] table. What it does not mention stays.
  void read(TomlTable& table);

  // Where the rule's algorithm cannot take the shape, this is the one that the library hands over to.
  Algorithm choose(const CollectiveShape& shape) const;

  // The sizes of one member's block at which the algorithm may change, in ascending order.
  std::vector<Bytes> switch_points(Collective collective, std::uint32_t ranks) const;

  std::uint64_t calls_before_last_change() const;

  // Whether a process stays in the call until all that it is connected to have entered theirs.
  bool finalize_waits = true;
  bool disconnect_waits = true;

 private:
  enum class RankClass : std::uint8_t { any, power_of_two, even };

  struct Rule {
    std::uint64_t ranks_below = UINT64_MAX;
    RankClass ranks = RankClass::any;
    std::uint64_t from_call = 0;  // see CollectiveShape::nth_rooted
    std::vector<Algorithm> use;
    std::vector<std::uint64_t> switch_at;  // the size from which each next algorithm is used
    bool by_total = false;
  };

  struct RuleSet {
    std::vector<Rule> rules;
    bool empty_waits = false;
  };

  static Rule read_rule(TomlTable& table, Collective collective);
  const Rule* rule_for(Collective collective, std::uint32_t ranks, std::uint64_t nth_rooted) const;

  std::array<RuleSet, collective_count> sets_;
};

}  // namespace mpirewind
