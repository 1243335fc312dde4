#include "sim/collective_rules.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

bool is_used(const Side& side) { return side.type != TypeId::none || side.types != ListId::none; }
bool is_listed(const Side& side) { return side.counts != ListId::none || side.types != ListId::none; }

std::optional<Disagreement> size_disagreement(const Program& program, const Call& one, const Call& other) {
  const Side& block = block_of(one);
  if (!is_used(block)) return std::nullopt;
  const Bytes size = program.recorded_size(block);
  const auto differs = [&](const Side& side) { return is_used(side) && program.recorded_size(side) != size; };
  if (differs(one.receive) || differs(other.send) || differs(other.receive)) return Disagreement::size;
  return std::nullopt;
}

// Where one side of a v collective lists its counts, the other passes a plain count, so the name has to tell.
bool varies_by_member(Function function) {
  const std::string_view name = name_of(function);
  return name.ends_with('v') || name.ends_with('w') || name.ends_with("educe_scatter");
}

}  // namespace

std::optional<std::uint32_t> root_of(const Communicator& comm, const Contribution& one) {
  if (one.call.root == Rank::root && comm.is_inter()) return one.member;
  return comm.peer_of(one.member, one.call.root);
}

bool is_uniform(const Communicator& comm, const Call& call) {
  return !comm.is_inter() && !is_neighbourhood(semantics(call.function).pattern) && !is_listed(call.send) &&
         !is_listed(call.receive) && !varies_by_member(call.function);
}

const Side& block_of(const Call& call) { return is_used(call.send) ? call.send : call.receive; }

std::optional<Disagreement> disagreement(const Program& program, const Communicator& comm, const Contribution& one,
                                         const Contribution& other) {
  const Semantics& meaning = semantics(one.call.function);
  if (one.call.function != other.call.function) return Disagreement::operation;
  if (one.call.root != other.call.root || comm.is_inter()) {
    const auto root = root_of(comm, one);
    const auto other_root = root_of(comm, other);
    if (root && other_root && root != other_root) return Disagreement::root;
  }
  const bool both_reduce = one.call.reduction != Reduction::none && other.call.reduction != Reduction::none;
  if (both_reduce && one.call.reduction != other.call.reduction) return Disagreement::reduction;
  const bool carries_data = meaning.pattern != Pattern::barrier && meaning.pattern != Pattern::loose;
  return carries_data && is_uniform(comm, one.call) ? size_disagreement(program, one.call, other.call) : std::nullopt;
}

std::vector<Inflow> inflows(const Program& program, const Communicator& comm, const Contribution& receiver) {
  const Pattern pattern = semantics(receiver.call.function).pattern;
  const auto root = root_of(comm, receiver);
  std::vector<Inflow> flows;
  if (pattern == Pattern::bcast || pattern == Pattern::scatter) {
    if (root && is_used(receiver.call.receive)) flows.push_back({*root, 0});
  } else if (is_neighbourhood(pattern)) {
    const List& sources = program.trace().lists[receiver.call.receive.peers];
    for (std::size_t slot = 0; slot < sources.size(); ++slot) {
      if (const auto from = comm.peer_of(receiver.member, as<Rank>(sources[slot]))) flows.push_back({*from, slot});
    }
  } else if (pattern != Pattern::loose && (!is_rooted(pattern) || root == receiver.member)) {
    const bool prefix = pattern == Pattern::scan || pattern == Pattern::exscan;
    const Communicator::Span peers = comm.peers_of(receiver.member);
    for (std::uint32_t slot = 0; slot < (prefix ? receiver.member : peers.size); ++slot) {
      flows.push_back({peers.first + slot, slot});
    }
  }
  return flows;
}

std::optional<std::size_t> outflow_slot(const Program& program, const Communicator& comm, const Contribution& sender,
                                        std::uint32_t receiver) {
  const Pattern pattern = semantics(sender.call.function).pattern;
  if (!is_used(sender.call.send)) return std::nullopt;
  // Each group of an intercommunicator cuts the other's vector by its own counts (MPI 3.1, section 5.10).
  if (pattern == Pattern::reduce_scatter && comm.is_inter()) return std::nullopt;
  const Rank rank = comm.rank_of(receiver);
  if (!is_neighbourhood(pattern)) return index(rank);
  const List& destinations = program.trace().lists[sender.call.send.peers];
  if (std::count(destinations.begin(), destinations.end(), raw(rank)) != 1) return std::nullopt;
  return static_cast<std::size_t>(std::find(destinations.begin(), destinations.end(), raw(rank)) -
                                  destinations.begin());
}

bool omits_neighbour(const Program& program, const Communicator& comm, const Contribution& sender,
                     std::uint32_t receiver) {
  const List& destinations = program.trace().lists[sender.call.send.peers];
  return is_neighbourhood(semantics(sender.call.function).pattern) &&
         std::find(destinations.begin(), destinations.end(), raw(comm.rank_of(receiver))) == destinations.end();
}

bool has_its_data(const Program& program, const Communicator& comm, const Meeting& meeting, std::uint32_t member) {
  const Call call = program.call(meeting.seats[member].event);
  const Pattern pattern = semantics(call.function).pattern;
  if (pattern == Pattern::barrier || pattern == Pattern::none) return meeting.full();
  const bool needs_everyone = !is_rooted(pattern) && pattern != Pattern::loose && pattern != Pattern::scan &&
                              pattern != Pattern::exscan && is_uniform(comm, call);
  if (needs_everyone) return meeting.full() || program.recorded_size(block_of(call)) == Bytes{};
  const Side& expected = is_used(call.receive) ? call.receive : call.send;
  const std::vector<Inflow> flows = inflows(program, comm, {member, call});
  return std::all_of(flows.begin(), flows.end(), [&](const Inflow& flow) {
    return meeting.seats[flow.from].entered() || program.recorded_size(expected, flow.slot) == Bytes{};
  });
}

}  // namespace mpirewind
