// Reductions whose result reaches several members. Most pair members by the bits of their places, after Thakur,
// Rabenseifner and Gropp, "Optimization of Collective Communication Operations in MPICH" (2005).
#include <bit>

#include "models/collectives/algorithms.hpp"

namespace mpirewind {
namespace {

// The largest power of two of a group's members. The surplus is met by pairing off the first places: one of each pair
// hands its data to the other and stands by.
class Core {
 public:
  Core(Subgroup group, std::uint32_t kept_parity)
      : team_(group), kept_parity_(kept_parity), surplus_(group.size - std::bit_floor(group.size)) {}

  std::uint32_t size() const { return team_.size - surplus_; }
  bool paired() const { return team_.place < 2 * surplus_; }
  bool stands_by() const { return paired() && team_.place % 2 != kept_parity_; }
  Member twin() const { return team_.at(team_.place ^ 1U); }
  std::uint32_t place() const { return paired() ? team_.place / 2 : team_.place - surplus_; }

  Member partner(std::uint32_t bit) const {
    const std::uint32_t other = place() ^ bit;
    return team_.at(other < surplus_ ? 2 * other + kept_parity_ : other + surplus_);
  }
  Step exchange(std::uint32_t bit, Bytes size) const { return {partner(bit), partner(bit), size}; }

  // The steps before and after the core's work. They start nothing in a member that is not paired.
  Step fold(Bytes size) const {
    if (!paired()) return wait_for_all();
    return stands_by() ? send_to(twin(), size) : receive_from(twin());
  }
  Step unfold(Bytes size) const {
    if (!paired()) return wait_for_all();
    return stands_by() ? receive_from(twin()) : send_to(twin(), size);
  }

 private:
  Subgroup team_;
  std::uint32_t kept_parity_;
  std::uint32_t surplus_;
};

// Leaves each member of the core with one piece of the result.
Steps halve(Core core, Bytes size) {
  co_yield core.fold(size);
  if (core.stands_by()) co_return;
  for (std::uint32_t bit = 1; bit < core.size(); bit *= 2) co_yield core.exchange(bit, piece_of(size, 2ULL * bit));
}

Steps allreduce_by_doubling(Core core, Bytes size) {
  co_yield core.fold(size);
  for (std::uint32_t bit = 1; bit < core.size() && !core.stands_by(); bit *= 2) co_yield core.exchange(bit, size);
  co_yield core.unfold(size);
}

Steps allreduce_by_halving(Core core, Bytes size) {
  co_yield halve(core, size);
  for (std::uint32_t bit = core.size() / 2; bit > 0 && !core.stands_by(); bit /= 2) {
    co_yield core.exchange(bit, piece_of(size, 2ULL * bit));
  }
  co_yield core.unfold(size);
}

}  // namespace

Steps halve_then_gather(Subgroup group, Bytes size) {
  const Core core(group, 0);
  co_yield halve(core, size);
  for (std::uint32_t bit = core.size() / 2; bit > 0 && !core.stands_by(); bit /= 2) {
    if ((core.place() & bit) != 0) {
      co_yield send_to(core.partner(bit), piece_of(size, 2ULL * bit));
      co_return;
    }
    co_yield receive_from(core.partner(bit));
  }
}

Steps allreduce_steps(Algorithm algorithm, Subgroup group, Bytes size) {
  if (algorithm == Algorithm::recursive_doubling) {
    co_yield allreduce_by_doubling(Core(group, 1), size);
  } else if (algorithm == Algorithm::rabenseifner) {
    co_yield allreduce_by_halving(Core(group, 1), size);
  } else if (algorithm == Algorithm::ring) {
    const Blocks pieces{piece_of(size, group.size)};
    co_yield reduce_scatter_steps(algorithm, group, pieces);
    co_yield allgather_steps(algorithm, group, pieces);
  } else {
    co_yield reduce_steps(algorithm == Algorithm::flat ? algorithm : Algorithm::binomial, group, size);
    co_yield bcast_steps(Algorithm::binomial, group, size);
  }
}

Steps reduce_scatter_steps(Algorithm algorithm, Subgroup group, const Blocks& shares) {
  const Blocks own{shares[group.place]};
  if (algorithm == Algorithm::recursive_halving) {
    const Core core(group, 1);
    co_yield halve(core, shares.sum(0, group.size));
    co_yield core.unfold(shares[group.place ^ 1U]);
  } else if (algorithm == Algorithm::pairwise) {
    co_yield alltoall_steps(algorithm, group, shares, own);
  } else if (algorithm == Algorithm::ring) {
    for (std::uint32_t round = 1; round < group.size; ++round) {
      co_yield Step{group.ahead(1), group.behind(1), shares[(group.place + group.size - round) % group.size]};
    }
  } else {
    const Blocks& scattered = group.place == 0 ? shares : own;
    const bool is_flat = algorithm == Algorithm::flat;
    co_yield reduce_steps(is_flat ? algorithm : Algorithm::binomial, group, shares.sum(0, group.size));
    co_yield scatter_steps(is_flat ? algorithm : Algorithm::linear, group, scattered);
  }
}

Steps scan_steps(Algorithm algorithm, Subgroup group, Bytes size) {
  if (algorithm == Algorithm::chain) {
    co_yield bcast_steps(algorithm, group, size);
  } else if (algorithm == Algorithm::doubling_bcast) {
    co_yield scan_steps(Algorithm::recursive_doubling, group, size);
    if (group.size > 1 && group.place == 0) co_yield receive_from(group.at(group.size - 1));
    if (group.size > 1 && group.place == group.size - 1) co_yield send_to(group.at(0), size);
    co_yield bcast_steps(Algorithm::binomial, group, Bytes{sizeof(int)});
  } else if (algorithm == Algorithm::flat) {
    for (std::uint32_t other = 0; other < group.place; ++other) co_yield start_receive(group.at(other));
    for (std::uint32_t other = group.place + 1; other < group.size; ++other) co_yield start_send(group.at(other), size);
  } else {
    for (std::uint32_t bit = 1; bit < group.size; bit *= 2) {
      const std::uint32_t other = group.place ^ bit;
      if (other < group.size) co_yield Step{group.at(other), group.at(other), size};
    }
  }
}

}  // namespace mpirewind
