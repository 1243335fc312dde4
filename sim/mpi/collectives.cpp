#include "sim/mpi/collectives.hpp"

#include <algorithm>

#include "sim/mpi/collective_rules.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind::mpi {
namespace {

std::uint64_t hash_side(const Side& side) {
  return hash_of(side.count, side.type, side.counts, side.types, side.peers);
}

// Applies collective_rules.hpp to one instance, and notes what it finds.
class AgreementCheck {
 public:
  AgreementCheck(CollectiveId id, CollectiveInstance& collective, State& state)
      : id_(id),
        collective_(collective),
        comm_(state.comms[collective.comm]),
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
  Anomalies& anomalies_;
};

}  // namespace

CollectiveId Collectives::find_or_add(const Step& step, const CollectivePlace& place, const State& state) {
  const auto [entry, is_first] = open_.try_emplace({place.comm, place.ordinal});
  if (!is_first) return entry->second;
  entry->second = pool_.add();
  CollectiveInstance& fresh = pool_[entry->second];
  fresh = {.comm = place.comm,
           .ordinal = place.ordinal,
           .participants = std::move(fresh.participants),
           .first = step.call,
           .first_member = place.member,
           .unpaired = needs_other_side(step.meaning.action)};
  fresh.participants.assign(state.comms[place.comm].members.size(), {});
  return entry->second;
}

Collectives::Entered Collectives::enter(const Step& step, const CollectivePlace& place, State& state,
                                        Environment& environment) {
  const CollectiveId id = find_or_add(step, place, state);
  CollectiveInstance& collective = pool_[id];
  if (collective.participants[place.member].entered()) return {};  // MPI_Finalize, a second time

  Entered entered{state.add_operation(Role::participant, step.event)};
  Operation& operation = state.operations[entered.participant];
  operation.pending = true;
  operation.comm = place.comm;
  operation.member = place.member;
  operation.collective = id;
  operation.site = step.call.site;
  collective.participants[place.member] = {step.event, entered.participant};
  ++collective.entered;
  environment.joined(id, place.member);
  AgreementCheck(id, collective, state).add_member(place.member, step.call, *fitting_);
  if (collective.broken) return entered;

  // The driver may dismiss everyone at once, and the collective must outlast that.
  collective.in_use = true;
  collective.participants[place.member].conducted = environment.conduct(id, place.member);
  if (collective.full()) {
    for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
      if (!collective.participants[member].conducted) dismiss(id, member, state);
    }
    if (collective.unpaired) entered.unpaired = id;
  }
  collective.in_use = false;
  remove_if_over(id);
  return entered;
}

void Collectives::dismiss(CollectiveId id, std::uint32_t member, State& state) {
  CollectiveInstance& collective = pool_[id];
  collective.participants[member].dismissed = true;
  if (!collective.unpaired && !collective.broken) complete_member(id, member, state);
}

void Collectives::connect(CollectiveId id, CommId made, std::uint32_t first_member, State& state) {
  CollectiveInstance& collective = pool_[id];
  collective.unpaired = false;
  for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
    const EventRef event = collective.participants[member].event;
    state.comms.bind(state.threads[event.thread].process, state.program->call(event).made, made, first_member + member);
    if (made == CommId::none) state.threads.mark_blind(event.thread);
    if (collective.participants[member].dismissed) complete_member(id, member, state);
  }
}

void Collectives::complete_member(CollectiveId id, std::uint32_t member, State& state) {
  const OperationId participant = std::exchange(pool_[id].participants[member].operation, OperationId::none);
  if (participant == OperationId::none) return;
  state.operations[participant].collective = CollectiveId::none;
  state.finish(participant);
  ++pool_[id].left;
  remove_if_over(id);
}

void Collectives::remove_if_over(CollectiveId id) {
  const CollectiveInstance& collective = pool_[id];
  if (collective.in_use || collective.left < collective.participants.size()) return;
  open_.erase({collective.comm, collective.ordinal});
  pool_.remove(id);
}

std::vector<CollectiveId> Collectives::open() const {
  std::vector<CollectiveId> ids;
  ids.reserve(open_.size());
  for (const auto& [place, id] : open_) ids.push_back(id);
  return ids;
}

bool Collectives::has_its_data(const Operation& participant, const State& state) const {
  const CollectiveInstance& collective = pool_[participant.collective];
  return !collective.unpaired &&
         mpirewind::has_its_data(*state.program, state.comms[collective.comm], collective, participant.member);
}

std::optional<Freedom> Collectives::relaxation_of(const Operation& operation, const State& state) const {
  if (operation.role != Role::participant || is_broken(operation) || pool_[operation.collective].full() ||
      !has_its_data(operation, state)) {
    return std::nullopt;
  }
  return Freedom::leave;
}

}  // namespace mpirewind::mpi
