// Which halves of a collective are significant at this member (MPI 3.1, 5.2.2 and 5.4 to 5.11), and MPI_IN_PLACE.
#include "traces/recorder/arguments.hpp"

namespace mpirewind::recorder {
namespace {

// Logs as `into` the parameters of `from`, whose arrays have an entry for each of `members`.
void read_half(Invocation& call, const CollectiveHalf& into, const CollectiveHalf& from, std::size_t members) {
  LoggedSide& side = call.logged.fixed.*into.side;
  if (call.has(from.count)) side.count = call.count(from.count);
  if (call.has(from.type)) side.type = find_type(call, call.handle(from.type));
  if (!call.has(from.counts) || call.pointer(from.counts) == nullptr) return;
  std::vector<std::int64_t>& lists = call.begin_list(into.count_list, members);
  for (std::size_t at = 0; at < members; ++at) lists.push_back(call.count_at(from.counts, at));
  if (!call.has(from.types) || call.pointer(from.types) == nullptr) return;
  call.begin_list(into.type_list, members);
  for (std::size_t at = 0; at < members; ++at) {
    const bool used = call.count_at(from.counts, at) != 0;
    lists.push_back(used ? find_type(call, call.abi->handle_at(call.pointer(from.types), at)) : 0);
  }
}

// Logs as `into` this member's own share of `from`.
void read_share(Invocation& call, const CollectiveHalf& into, const CollectiveHalf& from, int rank) {
  LoggedSide& side = call.logged.fixed.*into.side;
  side.type = find_type(call, call.handle(from.type));
  if (call.has(from.count)) {
    side.count = call.count(from.count);
  } else if (rank >= 0 && call.pointer(from.counts) != nullptr) {
    side.count = call.count_at(from.counts, rank);
  }
}

void read_rooted(Invocation& call, const CommInfo& comm, bool in_place) {
  const Pattern pattern = call.meaning->pattern;
  const Rank root = call.logged.fixed.root = call.abi->rank(call.integer(Role::root));
  if (root == Rank::null) return;
  const bool is_root = comm.is_inter() ? root == Rank::root : comm.rank >= 0 && raw(root) == comm.rank;
  const bool outwards = pattern == Pattern::bcast || pattern == Pattern::scatter;
  const CollectiveHalf& roots = outwards ? sending : receiving;
  const CollectiveHalf& members = outwards ? receiving : sending;
  if (is_root) read_half(call, roots, roots, comm.peers());
  if (is_root && (comm.is_inter() || pattern == Pattern::bcast)) return;
  if (in_place) {
    read_share(call, members, roots, is_root ? comm.rank : -1);
  } else {
    read_half(call, members, members, 0);
  }
}

void learn_neighbours(CommInfo& comm, Word handle) {
  const Abi& abi = state->abi;
  int topology = Abi::undefined;
  ask<"PMPI_Topo_test">(handle, &topology);
  std::vector<int> sources;
  std::vector<int> destinations;
  int in = 0;
  int out = 0;
  if (topology == abi.cartesian) {  // MPI 3.1, 7.6: for each dimension, the lower neighbour and then the upper
    ask<"PMPI_Cartdim_get">(handle, &in);
    sources.resize(2 * static_cast<std::size_t>(in));
    for (int axis = 0; axis < in; ++axis)
      ask<"PMPI_Cart_shift">(handle, axis, 1, &sources[2 * axis], &sources[2 * axis + 1]);
    destinations = sources;
  } else if (topology == abi.graph) {
    ask<"PMPI_Graph_neighbors_count">(handle, comm.rank, &in);
    sources.resize(in);
    if (in > 0) ask<"PMPI_Graph_neighbors">(handle, comm.rank, in, sources.data());
    destinations = sources;
  } else if (topology != Abi::undefined) {
    int weighted = 0;
    ask<"PMPI_Dist_graph_neighbors_count">(handle, &in, &out, &weighted);
    std::vector<int> weights(in + out + 1);
    sources.resize(in + 1);  // never a null pointer, which the library would reject
    destinations.resize(out + 1);
    ask<"PMPI_Dist_graph_neighbors">(handle, in, sources.data(), weights.data(), out, destinations.data(),
                                     &weights[in]);
    sources.pop_back();
    destinations.pop_back();
  }
  for (const int rank : sources) comm.sources.push_back(raw(abi.rank(rank)));
  for (const int rank : destinations) comm.destinations.push_back(raw(abi.rank(rank)));
  comm.neighbours_known = true;
}

void read_neighbourhood(Invocation& call, CommInfo& comm) {
  if (!comm.neighbours_known && comm.size > 0 && !comm.is_inter() && phase == Phase::recording) {
    learn_neighbours(comm, call.handle(Role::comm));
  }
  call.add_list(CallList::send_peers, comm.destinations);
  call.add_list(CallList::receive_peers, comm.sources);
  read_half(call, sending, sending, comm.destinations.size());
  read_half(call, receiving, receiving, comm.sources.size());
}

void read_halves(Invocation& call) {
  const Pattern pattern = call.meaning->pattern;
  CommInfo& comm = comm_of(call);
  CallFields& fixed = call.logged.fixed;
  const bool in_place = call.has(Role::buffer) && call.word(Role::buffer) == call.abi->in_place;
  if (in_place) fixed.flags |= call_flag::in_place;
  if (call.has(Role::op)) fixed.reduction = call.abi->reduction(call.handle(Role::op));

  if (is_rooted(pattern)) return read_rooted(call, comm, in_place);
  if (is_neighbourhood(pattern)) return read_neighbourhood(call, comm);
  if (pattern == Pattern::reduce_scatter) {
    read_half(call, sending, sending, comm.size);
    return read_share(call, receiving, sending, comm.rank);
  }
  if (in_place && pattern == Pattern::allgather) {
    read_share(call, sending, receiving, comm.rank);
  } else {
    read_half(call, sending, in_place ? receiving : sending, comm.peers());
  }
  read_half(call, receiving, receiving, comm.peers());
}

// One for each count that was logged.
void read_displacements(Invocation& call) {
  const std::array members{call.list(CallList::send_counts).size(), call.list(CallList::receive_counts).size()};
  const bool sends_received = (call.logged.fixed.flags & call_flag::in_place) != 0 && call.has(Role::receive_counts);
  const std::array halves{sends_received ? &receiving : &sending, &receiving};
  for (std::size_t half = 0; half < halves.size(); ++half) {
    if (members[half] > 0 && call.pointer(halves[half]->displacements) == nullptr) return;
  }
  if (members[0] + members[1] == 0) return;
  std::vector<std::int64_t>& lists = call.begin_list(CallList::displacements, members[0] + members[1]);
  for (std::size_t half = 0; half < halves.size(); ++half) {
    for (std::size_t at = 0; at < members[half]; ++at) lists.push_back(displacement_at(call, *halves[half], at));
  }
}

}  // namespace

std::int64_t displacement_at(const Invocation& call, const CollectiveHalf& half, std::size_t member) {
  return has_wide_displacements(call.binding->function) ? call.pointer<std::int64_t>(half.displacements)[member]
                                                        : call.count_at(half.displacements, member);
}

void read_collective(Invocation& call) {
  if (call.meaning->pattern <= Pattern::loose) return;
  read_halves(call);
  if (call.has(Role::send_displacements) || call.has(Role::receive_displacements)) read_displacements(call);
}

}  // namespace mpirewind::recorder
