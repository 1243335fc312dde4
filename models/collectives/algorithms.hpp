// The algorithms that schedule_of() puts together. Blocks are taken by reference and outlive the steps.
#pragma once

#include "models/collectives/schedule.hpp"

namespace mpirewind {

// Consecutive members, seen by one of them. A place counts from the root, which has place 0.
struct Subgroup {
  Member first = 0;
  std::uint32_t size = 1;
  std::uint32_t root = 0;  // as a rank, which counts from `first`
  std::uint32_t place = 0;

  static Subgroup of(Member member, Member first, std::uint32_t size, std::uint32_t root = 0) {
    return {first, size, root, (member - first + size - root) % size};
  }
  std::uint32_t rank() const { return (place + root) % size; }
  Member at(std::uint32_t other) const { return first + (other + root) % size; }
  Member ahead(std::uint32_t distance) const { return at(place + distance); }
  Member behind(std::uint32_t distance) const { return at(place + size - distance); }
};

// rooted.cpp. Blocks are indexed by rank at the root; elsewhere block 0 is the member's own.
Steps bcast_steps(Algorithm algorithm, Subgroup group, Bytes size);
Steps reduce_steps(Algorithm algorithm, Subgroup group, Bytes size);
Steps gather_steps(Algorithm algorithm, Subgroup group, const Blocks& blocks);
Steps scatter_steps(Algorithm algorithm, Subgroup group, const Blocks& blocks);

// unrooted.cpp. Blocks are indexed by place.
Steps barrier_steps(Algorithm algorithm, Subgroup group);
Steps allgather_steps(Algorithm algorithm, Subgroup group, const Blocks& blocks);
Steps alltoall_steps(Algorithm algorithm, Subgroup group, const Blocks& sent, const Blocks& received);

// reductions.cpp
Steps allreduce_steps(Algorithm algorithm, Subgroup group, Bytes size);
Steps reduce_scatter_steps(Algorithm algorithm, Subgroup group, const Blocks& shares);
Steps scan_steps(Algorithm algorithm, Subgroup group, Bytes size);
Steps halve_then_gather(Subgroup group, Bytes size);

// One of `parts` equal pieces, rounded up.
inline Bytes piece_of(Bytes size, std::uint64_t parts) { return {(size.count + parts - 1) / parts}; }

}  // namespace mpirewind
