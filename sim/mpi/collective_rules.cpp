#include "sim/mpi/collective_rules.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sim/mpi/state.hpp"
#include "sim/program/hash.hpp"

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

bool varies_by_member(Function function) {
  return is_v_or_w_form(function) || function == Function::Reduce_scatter || function == Function::Ireduce_scatter ||
         function == Function::Reduce_scatter_init;
}

// MPI 4.1, sections 6.7, 6.8, 6.9.6 and 6.10.1. Elsewhere each member, or the root alone, may choose.
bool is_in_place_for_all(const Call& call) {
  const Pattern pattern = semantics(call.function).pattern;
  return pattern == Pattern::allgather || pattern == Pattern::alltoall || pattern == Pattern::allreduce ||
         (pattern == Pattern::reduce_scatter && !varies_by_member(call.function));
}

std::optional<MemberDisagreement> differing_argument(const Communicator& comm, const std::vector<Call>& calls,
                                                     Disagreement about) {
  std::map<std::uint32_t, std::uint32_t> first_of_group;
  for (std::uint32_t member = 0; member < calls.size(); ++member) {
    const std::optional<std::int64_t> argument = common_argument(calls[member], about);
    if (!argument) continue;
    const std::uint32_t first = first_of_group.try_emplace(comm.group_of(member).first, member).first->second;
    if (argument != common_argument(calls[first], about)) return MemberDisagreement{about, first, member};
  }
  return std::nullopt;
}

// One member passes MPI_ROOT, the rest of its group MPI_PROC_NULL, and the other group its rank (section 6.2.3). A rank
// that the group does not have is a wrong argument, and no mismatch.
std::optional<MemberDisagreement> differing_root(const Communicator& comm, const std::vector<Call>& calls) {
  std::optional<std::uint32_t> root;
  for (std::uint32_t member = 0; member < calls.size(); ++member) {
    if (calls[member].root != Rank::null && !root_of(comm, {member, calls[member]})) return std::nullopt;
    if (calls[member].root == Rank::root) root = member;
  }
  if (!root) return MemberDisagreement{Disagreement::root};
  for (std::uint32_t member = 0; member < calls.size(); ++member) {
    const bool beside_root = comm.group_of(member).first == comm.group_of(*root).first;
    if (member != root && calls[member].root != (beside_root ? Rank::null : comm.rank_of(*root)))
      return MemberDisagreement{Disagreement::root, *root, member};
  }
  return std::nullopt;
}

// Whoever is in a group that some member passes must pass that same group (section 7.4.2).
std::optional<MemberDisagreement> differing_group(const Trace& trace, const Communicator& comm,
                                                  const std::vector<Call>& calls) {
  if (comm.is_inter()) return differing_argument(comm, calls, Disagreement::group);
  std::set<ListId> seen;
  for (std::uint32_t member = 0; member < calls.size(); ++member) {
    const ListId group = calls[member].send.peers;
    if (!seen.insert(group).second) continue;
    for (const std::int64_t rank : trace.lists[group]) {
      const std::optional<std::uint32_t> other = comm.peer_of(member, as<Rank>(rank));
      if (other && common_argument(calls[*other], Disagreement::group).value_or(raw(group)) != raw(group))
        return MemberDisagreement{Disagreement::group, member, *other};
    }
  }
  return std::nullopt;
}

// Each edge is passed by both of its ends, as many times (section 8.5.4).
std::optional<MemberDisagreement> one_sided_edge(const Trace& trace, const Communicator& comm,
                                                 const std::vector<Call>& calls) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::int64_t> surplus;
  for (std::uint32_t member = 0; member < calls.size(); ++member) {
    const Call& call = calls[member];
    if (call.send.peers == ListId::none && call.receive.peers == ListId::none && !call.empty_group) return std::nullopt;
    for (const bool outgoing : {true, false}) {
      for (const std::int64_t rank : trace.lists[(outgoing ? call.send : call.receive).peers]) {
        const std::optional<std::uint32_t> other = comm.peer_of(member, as<Rank>(rank));
        if (!other && as<Rank>(rank) != Rank::null) return std::nullopt;
        if (other) surplus[outgoing ? std::pair(member, *other) : std::pair(*other, member)] += outgoing ? 1 : -1;
      }
    }
  }
  const auto odd = std::ranges::find_if(surplus, [](const auto& edge) { return edge.second != 0; });
  if (odd == surplus.end()) return std::nullopt;
  return MemberDisagreement{Disagreement::edges, odd->first.first, odd->first.second};
}

// The first thing on which two members disagree. Sizes are compared only if the call is uniform.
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

// Whether a member's call, beside the first one's, leaves something for disagreement_among_all() to find.
bool needs_all_members_compared(const Communicator& comm, const Call& first, const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return (call.in_place != first.in_place && is_in_place_for_all(call)) || call.assertions != first.assertions ||
         call.agreed != first.agreed || meaning.variant == Variant::given_group ||
         meaning.variant == Variant::given_edges || (is_rooted(meaning.pattern) && comm.is_inter());
}

// The place, in the sender's counts and types, of its block for `receiver`; none if that is not one place.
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

// Whether the sender of a neighbourhood collective leaves out a member that lists it as a source.
bool omits_neighbour(const Program& program, const Communicator& comm, const Contribution& sender,
                     std::uint32_t receiver) {
  const List& destinations = program.trace().lists[sender.call.send.peers];
  return is_neighbourhood(semantics(sender.call.function).pattern) &&
         std::find(destinations.begin(), destinations.end(), raw(comm.rank_of(receiver))) == destinations.end();
}

std::uint64_t hash_side(const Side& side) {
  return hash_of(side.count, side.type, side.counts, side.types, side.peers);
}

// Applies the rules above to one instance, and notes what it finds.
class AgreementCheck {
 public:
  AgreementCheck(CollectiveId id, CollectiveInstance& collective, mpi::State& state)
      : id_(id),
        collective_(collective),
        comm_(state[collective.comm]),
        program_(*state.program),
        anomalies_(state.anomalies) {}

  void add_member(std::uint32_t member, const Call& call, std::unordered_set<std::uint64_t>& fitting) {
    if (!collective_.broken) compare_with_first(member, call);
    collective_.uneven |= needs_all_members_compared(comm_, collective_.first, call);
    if (!collective_.full()) return;
    if (collective_.uneven && !collective_.broken) compare_all_members();
    if (!collective_.broken) compare_blocks(fitting);
  }

 private:
  void mismatch(Disagreement about, std::uint32_t member, std::uint32_t other, Bytes sent = {}, Bytes expected = {}) {
    collective_.broken = true;
    anomalies_.note(Mismatch{id_, about, member, other, sent, expected});
  }

  Violation flow_between(const Contribution& sender, const Side& sent, std::size_t sent_slot,
                         const Contribution& receiver, const Side& expected, std::size_t slot) const {
    return {.send = collective_.participants[sender.member].event,
            .receive = collective_.participants[receiver.member].event,
            .sent = program_.size(sent, sent_slot),
            .room = program_.size(expected, slot),
            .sent_type = program_.type(sent, sent_slot),
            .expected_type = program_.type(expected, slot),
            .sites = hash_of(sender.call.site, receiver.call.site)};
  }

  void compare_with_first(std::uint32_t member, const Call& call) {
    const Call& first = collective_.first;
    const std::uint32_t first_member = collective_.first_member;
    const bool same_terms = call.function == first.function && call.root == first.root &&
                            call.reduction == first.reduction && call.send == first.send &&
                            call.receive == first.receive;
    if (same_terms && member != first_member && !comm_.is_inter()) return;
    const Side& sent = block_of(first);
    if (const auto about = disagreement(program_, comm_, {first_member, first}, {member, call}))
      return mismatch(*about, first_member, member, program_.size(sent), program_.size(block_of(call)));
    if (!is_uniform(comm_, call)) return;
    for (const Side* expected : {&block_of(call), &call.receive}) {
      if (sent.type == expected->type) continue;
      anomalies_.check_types(flow_between({first_member, first}, sent, 0, {member, call}, *expected, 0),
                             std::min(program_.recorded_size(sent), program_.recorded_size(*expected)),
                             program_.trace());
    }
  }

  void compare_all_members() {
    const std::optional<MemberDisagreement> found = disagreement_among_all(program_, comm_, collective_);
    if (!found) return;
    if (found->about == Disagreement::root || semantics(collective_.first.function).makes == Object::communicator)
      return mismatch(found->about, found->member, found->other);
    // What follows does not depend on who is right, so it can still be checked.
    anomalies_.note(DifferingArgument{found->about, collective_}, program_);
  }

  // Where blocks differ by member, each must be as its receiver expects it (section 5.1).
  void compare_blocks(std::unordered_set<std::uint64_t>& fitting) {
    const Pattern pattern = semantics(collective_.first.function).pattern;
    if (pattern <= Pattern::loose || is_uniform(comm_, collective_.first)) return;
    std::vector<Call> calls;
    std::uint64_t arguments = hash_of(collective_.first.function, comm_.split);
    for (const Participant& participant : collective_.participants) {
      const Call& call = calls.emplace_back(program_.call(participant.event));
      arguments = hash_of(arguments, call.root, hash_side(call.send), hash_side(call.receive));
    }
    if (fitting.contains(arguments)) return;
    bool all_fit = true;
    for (std::uint32_t member = 0; member < calls.size(); ++member) {
      // Those who expect the same as the member before need no second look, if each sender has one block for all.
      const bool repeats = pattern == Pattern::allgather && member > 0 && member != comm_.split &&
                           calls[member].receive == calls[member - 1].receive;
      if (repeats) continue;
      const Contribution receiver{member, calls[member]};
      for (const Inflow& flow : inflows(program_, comm_, receiver)) {
        all_fit &= block_fits({flow.from, calls[flow.from]}, receiver, flow.slot);
        if (collective_.broken) return;
      }
    }
    if (all_fit) fitting.insert(arguments);
  }

  bool block_fits(const Contribution& sender, const Contribution& receiver, std::size_t slot) {
    const Side& expected = receiver.call.receive;
    if (omits_neighbour(program_, comm_, sender, receiver.member) && program_.size(expected, slot) > Bytes{}) {
      mismatch(Disagreement::size, sender.member, receiver.member, {}, program_.size(expected, slot));
      return false;
    }
    const auto sent_slot = outflow_slot(program_, comm_, sender, receiver.member);
    if (!sent_slot || (expected.type == TypeId::none && expected.types == ListId::none)) return true;
    const Violation flow = flow_between(sender, sender.call.send, *sent_slot, receiver, expected, slot);
    const Bytes length = program_.recorded_size(sender.call.send, *sent_slot);
    if (length == program_.recorded_size(expected, slot))
      return anomalies_.check_types(flow, length, program_.trace()) == TypeFit::exact;
    mismatch(Disagreement::size, sender.member, receiver.member, flow.sent, flow.room);
    return false;
  }

  CollectiveId id_;
  CollectiveInstance& collective_;
  const Communicator& comm_;
  const Program& program_;
  mpi::Anomalies& anomalies_;
};

}  // namespace

void check_agreement(CollectiveId id, CollectiveInstance& collective, const Contribution& one,
                     std::unordered_set<std::uint64_t>& fitting, mpi::State& state) {
  AgreementCheck(id, collective, state).add_member(one.member, one.call, fitting);
}

std::optional<std::uint32_t> root_of(const Communicator& comm, const Contribution& one) {
  if (one.call.root == Rank::root && comm.is_inter()) return one.member;
  return comm.peer_of(one.member, one.call.root);
}

bool is_uniform(const Communicator& comm, const Call& call) {
  return !comm.is_inter() && !is_neighbourhood(semantics(call.function).pattern) && !is_listed(call.send) &&
         !is_listed(call.receive) && !varies_by_member(call.function);
}

const Side& block_of(const Call& call) { return is_used(call.send) ? call.send : call.receive; }

std::optional<std::int64_t> common_argument(const Call& call, Disagreement about) {
  switch (about) {
    case Disagreement::in_place:
      return is_in_place_for_all(call) ? std::optional<std::int64_t>(call.in_place ? 1 : 0) : std::nullopt;
    case Disagreement::assertions:  // section 12.5.5
      if (!call.assertions.known()) return std::nullopt;
      return (call.assertions.has(Assertion::noprecede) ? 1 : 0) + (call.assertions.has(Assertion::nosucceed) ? 2 : 0);
    case Disagreement::agreed:
      return call.agreed != ListId::none ? std::optional<std::int64_t>(raw(call.agreed)) : std::nullopt;
    case Disagreement::group:
      if (call.send.peers == ListId::none && !call.empty_group) return std::nullopt;
      return raw(call.send.peers);
    default: return std::nullopt;
  }
}

std::optional<MemberDisagreement> disagreement_among_all(const Program& program, const Communicator& comm,
                                                         const CollectiveInstance& collective) {
  std::vector<Call> calls;
  calls.reserve(collective.participants.size());
  for (const Participant& participant : collective.participants) calls.push_back(program.call(participant.event));
  const Semantics& meaning = semantics(collective.first.function);
  if (is_rooted(meaning.pattern) && comm.is_inter()) return differing_root(comm, calls);
  switch (meaning.variant) {
    case Variant::given_group: return differing_group(program.trace(), comm, calls);
    case Variant::given_edges: return one_sided_edge(program.trace(), comm, calls);
    case Variant::fence: return differing_argument(comm, calls, Disagreement::assertions);
    default:
      return differing_argument(comm, calls,
                                is_in_place_for_all(collective.first) ? Disagreement::in_place : Disagreement::agreed);
  }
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

bool has_its_data(const Program& program, const Communicator& comm, const CollectiveInstance& collective,
                  std::uint32_t member) {
  const Call call = program.call(collective.participants[member].event);
  const Pattern pattern = semantics(call.function).pattern;
  if (collective.only_initialises() || call.function == Function::Session_finalize) return true;
  if (pattern == Pattern::barrier || pattern == Pattern::none) return collective.full();
  const bool needs_everyone = !is_rooted(pattern) && pattern != Pattern::loose && pattern != Pattern::scan &&
                              pattern != Pattern::exscan && is_uniform(comm, call);
  if (needs_everyone) return collective.full() || program.recorded_size(block_of(call)) == Bytes{};
  const Side& expected = is_used(call.receive) ? call.receive : call.send;
  const std::vector<Inflow> flows = inflows(program, comm, {member, call});
  return std::all_of(flows.begin(), flows.end(), [&](const Inflow& flow) {
    return collective.participants[flow.from].entered() || program.recorded_size(expected, flow.slot) == Bytes{};
  });
}

}  // namespace mpirewind
