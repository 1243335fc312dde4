#include "models/collectives/schedule.hpp"

#include "models/collectives/algorithms.hpp"

namespace mpirewind {
namespace {

Steps neighbour_steps(const Part& part) {
  for (const Member source : part.sources) co_yield start_receive(source);
  for (std::size_t position = 0; position < part.destinations.size(); ++position) {
    co_yield start_send(part.destinations[position], part.sent[position]);
  }
}

Steps intra_steps(const Part& part) {
  const Subgroup group = Subgroup::of(part.member, 0, part.members, part.root);
  const bool at_root = group.place == 0;
  switch (part.collective) {
    case Collective::barrier: return barrier_steps(part.algorithm, group);
    case Collective::bcast: return bcast_steps(part.algorithm, group, at_root ? part.sent[0] : part.received[0]);
    case Collective::gather:
    case Collective::gatherv: return gather_steps(part.algorithm, group, at_root ? part.received : part.sent);
    case Collective::scatter:
    case Collective::scatterv: return scatter_steps(part.algorithm, group, at_root ? part.sent : part.received);
    case Collective::allgather:
    case Collective::allgatherv: return allgather_steps(part.algorithm, group, part.received);
    case Collective::alltoall:
    case Collective::alltoallv: return alltoall_steps(part.algorithm, group, part.sent, part.received);
    case Collective::reduce: return reduce_steps(part.algorithm, group, part.sent[0]);
    case Collective::allreduce: return allreduce_steps(part.algorithm, group, part.sent[0]);
    case Collective::reduce_scatter: return reduce_scatter_steps(part.algorithm, group, part.sent);
    case Collective::scan: return scan_steps(part.algorithm, group, part.sent[0]);
    case Collective::neighbour: break;
  }
  return neighbour_steps(part);
}

// On an intercommunicator, data flows only between the two groups (MPI 3.1, 5.2.2). The libraries agree on the
// method: blocks go straight across, and what all need alike goes through each group's rank 0.
struct Groups {
  Subgroup local;
  Subgroup remote;
};

// Exchanges a block with each member of the other group, but for those that are empty.
Steps straight_across(Subgroup remote, const Blocks& sent, const Blocks& received) {
  for (std::uint32_t rank = 0; rank < remote.size; ++rank) {
    if (received[rank] != Bytes{}) co_yield start_receive(remote.at(rank));
    if (sent[rank] != Bytes{}) co_yield start_send(remote.at(rank), sent[rank]);
  }
}

Steps inter_root_steps(const Part& part, Subgroup remote) {
  if (part.collective == Collective::bcast) {
    if (part.sent[0] != Bytes{}) co_yield send_to(remote.first, part.sent[0]);
  } else if (part.collective == Collective::reduce) {
    if (part.received[0] != Bytes{}) co_yield receive_from(remote.first);
  } else {
    const Blocks nothing;
    const bool gathers = part.collective == Collective::gather || part.collective == Collective::gatherv;
    const Blocks& sent = gathers ? nothing : part.sent;
    const Blocks& received = gathers ? part.received : nothing;
    co_yield straight_across(remote, sent, received);
  }
}

Steps inter_leaf_steps(const Part& part, Subgroup local) {
  const bool sends = part.collective == Collective::reduce || part.collective == Collective::gather ||
                     part.collective == Collective::gatherv;
  const Bytes size = sends ? part.sent[0] : part.received[0];
  if (size == Bytes{}) co_return;
  const bool along_tree = part.collective == Collective::bcast || part.collective == Collective::reduce;
  const bool meets_root = !along_tree || local.place == 0;
  if (along_tree && sends) co_yield reduce_steps(Algorithm::binomial, local, size);
  if (meets_root && sends) co_yield send_to(part.root, size);
  if (meets_root && !sends) co_yield receive_from(part.root);
  if (along_tree && !sends) co_yield bcast_steps(Algorithm::binomial, local, size);
}

Steps through_leaders(Groups groups, Bytes up, Bytes across, Bytes down) {
  co_yield reduce_steps(Algorithm::binomial, groups.local, up);
  if (groups.local.place == 0) co_yield Step{groups.remote.first, groups.remote.first, across};
  co_yield bcast_steps(Algorithm::binomial, groups.local, down);
}

Steps inter_steps(const Part& part) {
  const Subgroup first{0, part.split};
  const Subgroup second{part.split, part.members - part.split};
  Groups groups = part.member < part.split ? Groups{first, second} : Groups{second, first};
  groups.local.place = part.member - groups.local.first;
  const Bytes own = part.sent[0];
  switch (part.collective) {
    case Collective::barrier:
    case Collective::scan:
    case Collective::neighbour:
    case Collective::allreduce: return through_leaders(groups, own, own, own);
    case Collective::allgather:
    case Collective::allgatherv:
      return through_leaders(groups, own, own * groups.local.size, part.received.sum(0, groups.remote.size));
    case Collective::reduce_scatter: {
      const Bytes whole = part.sent.sum(0, groups.local.size);
      return through_leaders(groups, whole, whole, part.received[0]);
    }
    case Collective::alltoall:
    case Collective::alltoallv: return straight_across(groups.remote, part.sent, part.received);
    default: break;
  }
  if (part.root == nobody) return {};
  return part.root == part.member ? inter_root_steps(part, groups.remote) : inter_leaf_steps(part, groups.local);
}

}  // namespace

Bytes Blocks::sum(std::size_t first, std::size_t count) const {
  if (listed.empty()) return each * count;
  Bytes total;
  for (std::size_t step = 0; step < count; ++step) total += listed[(first + step) % listed.size()];
  return total;
}

// The part lives in this coroutine's frame, where the algorithms can refer to it.
Steps schedule_of(Part part) {  // NOLINT(performance-unnecessary-value-param)
  if (part.split < part.members) {
    co_yield inter_steps(part);
  } else if (part.algorithm != Algorithm::none) {
    co_yield intra_steps(part);
  }
}

}  // namespace mpirewind
