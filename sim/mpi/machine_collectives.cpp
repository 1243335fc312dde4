// Collectives. The n-th collective call of each member on a communicator belongs to its n-th collective, blocking or
// not (MPI 3.1, sections 5.12 and 5.13).
#include <algorithm>
#include <utility>

#include "sim/mpi/machine.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

bool needs_other_side(Action action) {
  return action == Action::bridge_comms || action == Action::spawn || action == Action::accept ||
         action == Action::connect || action == Action::join;
}

std::uint64_t hash_side(const Side& side) {
  return hash_of(side.count, side.type, side.counts, side.types, side.peers);
}

}  // namespace

void Machine::join_collective(const Step& step) {
  // MPI_Comm_join takes a socket in place of a communicator.
  Membership* membership =
      step.meaning.action == Action::join ? membership_of(step.process, Handle::self) : membership_for(step);
  if (membership == nullptr) return;
  const Membership parent = *membership;
  const bool has_root = step.call.root != Rank::none && !(*this)[parent.comm].is_inter();
  if (has_root && !(*this)[parent.comm].peer_of(parent.member, step.call.root)) return lose_sight(step);
  ++membership->collectives;
  if (step.meaning.makes != Object::none && !needs_other_side(step.meaning.action)) derive(step, parent);
  enter_collective(step, parent.comm, parent.member, parent.collectives);
}

// MPI_Finalize is collective over the job (section 8.7), but has no place in the order of any communicator's calls.
void Machine::join_finalize(const Step& step) {
  const Process& process = program_->trace()[step.process];
  if (program_->trace()[process.job].size == 1) return;
  enter_collective(step, directory_->finalize_comm_of(process.job), static_cast<std::uint32_t>(process.rank), 0);
}

void Machine::enter_collective(const Step& step, CommId comm, std::uint32_t member, std::uint64_t ordinal) {
  const auto [entry, is_first] = open_collectives_.try_emplace({comm, ordinal});
  if (is_first) {
    entry->second = collectives_.add();
    CollectiveInstance& fresh = collectives_[entry->second];
    fresh = {.comm = comm,
             .ordinal = ordinal,
             .participants = std::move(fresh.participants),
             .first = step.call,
             .host = member};
    fresh.participants.assign((*this)[comm].members.size(), {});
    fresh.unpaired = needs_other_side(step.meaning.action);
  }
  const CollectiveId id = entry->second;
  CollectiveInstance& collective = collectives_[id];
  if (collective.participants[member].entered()) return;  // MPI_Finalize, a second time

  const OperationId participant = new_operation(Role::participant, step.event, 0);
  Operation& operation = operations_[participant];
  operation.pending = true;
  operation.comm = comm;
  operation.member = member;
  operation.collective = id;
  operation.site = step.call.site;
  collective.participants[member] = {step.event, participant};
  ++collective.entered;
  hand_over(step, participant);
  for (Observer* observer : observers_) observer->joined(*this, id, member);

  check_terms(id, member, step.call);
  collective.uneven |= needs_all_members_compared((*this)[comm], collective.first, step.call);
  if (collective.full() && collective.uneven && !collective.broken) check_all_members(id);
  if (collective.full() && !collective.broken) check_flows(id);
  if (collective.broken) return;
  // The driver may dismiss everyone at once, and the collective must outlast that.
  ++collective.pins;
  collective.participants[member].conducted = driver_->conduct(*this, id, member);
  if (collective.full()) conclude(id);
  unpin(id);
}

void Machine::check_terms(CollectiveId collective_id, std::uint32_t member, const Call& call) {
  CollectiveInstance& collective = collectives_[collective_id];
  if (collective.broken) return;
  const Communicator& comm = (*this)[collective.comm];
  const Call& first = collective.first;
  const bool same_terms = call.function == first.function && call.root == first.root &&
                          call.reduction == first.reduction && call.send == first.send && call.receive == first.receive;
  if (same_terms && member != collective.host && !comm.is_inter()) return;
  const Side& ours = block_of(call);
  const Side& theirs = block_of(first);
  if (const auto about = disagreement(*program_, comm, {collective.host, first}, {member, call})) {
    collective.broken = true;
    mismatches_.push_back(
        {collective_id, *about, collective.host, member, program_->size(theirs), program_->size(ours)});
    return;
  }
  if (!is_uniform(comm, call)) return;
  const auto compare = [&](std::uint32_t sender, const Side& sent, std::uint32_t receiver, const Side& expected) {
    check_types({.send = collective.participants[sender].event,
                 .receive = collective.participants[receiver].event,
                 .sent = program_->size(sent),
                 .room = program_->size(expected),
                 .sent_type = sent.type,
                 .expected_type = expected.type,
                 .sites = hash_of(first.site, call.site)},
                std::min(program_->recorded_size(sent), program_->recorded_size(expected)));
  };
  compare(collective.host, theirs, member, ours);
  compare(collective.host, theirs, member, call.receive);
}

void Machine::check_all_members(CollectiveId collective_id) {
  CollectiveInstance& collective = collectives_[collective_id];
  const std::optional<MemberDisagreement> dissent = find_dissent(*program_, (*this)[collective.comm], collective);
  if (!dissent) return;
  if (dissent->about == Disagreement::root || semantics(collective.first.function).makes == Object::communicator) {
    collective.broken = true;
    mismatches_.push_back({collective_id, dissent->about, dissent->member, dissent->other, {}, {}});
    return;
  }
  // What follows does not depend on who is right, so it can still be checked.
  const auto is_known = [&](const DifferingArgument& old) {
    return std::ranges::any_of(old.collective.participants, [&](const Participant& participant) {
      return site_key(program_->call(participant.event)) == site_key(collective.first);
    });
  };
  if (fidelity_ == Fidelity::exact && std::ranges::none_of(differing_arguments_, is_known))
    differing_arguments_.push_back({dissent->about, collective});
}

// Where blocks differ by member, each must be as its receiver expects it (section 5.1).
void Machine::check_flows(CollectiveId collective_id) {
  const CollectiveInstance& collective = collectives_[collective_id];
  const Communicator& comm = (*this)[collective.comm];
  const Pattern pattern = semantics(collective.first.function).pattern;
  if (pattern <= Pattern::loose || is_uniform(comm, collective.first)) return;
  std::vector<Call> calls;
  std::uint64_t arguments = hash_of(collective.first.function, comm.split);
  for (const Participant& participant : collective.participants) {
    const Call& call = calls.emplace_back(program_->call(participant.event));
    arguments = hash_of(arguments, call.root, hash_side(call.send), hash_side(call.receive));
  }
  if (!directory_->is_new(arguments)) return;
  bool sound = true;
  for (std::uint32_t member = 0; member < calls.size() && !collective.broken; ++member) {
    // Those who expect the same as the member before need no second look, if each sender has one block for all.
    const bool repeats = pattern == Pattern::allgather && member > 0 && member != comm.split &&
                         calls[member].receive == calls[member - 1].receive;
    if (repeats) continue;
    const Contribution receiver{member, calls[member]};
    for (const Inflow& flow : inflows(*program_, comm, receiver)) {
      sound &= collective.broken || check_flow(collective_id, {flow.from, calls[flow.from]}, receiver, flow.slot);
    }
  }
  if (sound) directory_->note_passed(arguments);
}

bool Machine::check_flow(CollectiveId collective_id, const Contribution& sender, const Contribution& receiver,
                         std::size_t slot) {
  CollectiveInstance& collective = collectives_[collective_id];
  const auto sent_slot = outflow_slot(*program_, (*this)[collective.comm], sender, receiver.member);
  const Side& expected = receiver.call.receive;
  if (omits_neighbour(*program_, (*this)[collective.comm], sender, receiver.member) &&
      program_->size(expected, slot) > Bytes{}) {
    collective.broken = true;
    mismatches_.push_back(
        {collective_id, Disagreement::size, sender.member, receiver.member, {}, program_->size(expected, slot)});
    return false;
  }
  if (!sent_slot || (expected.type == TypeId::none && expected.types == ListId::none)) return true;
  const Side& sent = sender.call.send;
  const Violation flow{.send = collective.participants[sender.member].event,
                       .receive = collective.participants[receiver.member].event,
                       .sent = program_->size(sent, *sent_slot),
                       .room = program_->size(expected, slot),
                       .sent_type = program_->type(sent, *sent_slot),
                       .expected_type = program_->type(expected, slot),
                       .sites = hash_of(sender.call.site, receiver.call.site)};
  const Bytes length = program_->recorded_size(sent, *sent_slot);
  if (length == program_->recorded_size(expected, slot)) return check_types(flow, length) == TypeFit::exact;
  collective.broken = true;
  mismatches_.push_back({collective_id, Disagreement::size, sender.member, receiver.member, flow.sent, flow.room});
  return false;
}

void Machine::conclude(CollectiveId collective_id) {
  CollectiveInstance& collective = collectives_[collective_id];
  for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
    if (!collective.participants[member].conducted) dismiss(collective_id, member);
  }
  if (collective.unpaired) seek_other_side(collective_id);
}

void Machine::dismiss(CollectiveId collective_id, std::uint32_t member) {
  CollectiveInstance& collective = collectives_[collective_id];
  collective.participants[member].dismissed = true;
  if (!collective.unpaired && !collective.broken) let_out(collective_id, member);
}

void Machine::let_out(CollectiveId collective_id, std::uint32_t member) {
  CollectiveInstance& collective = collectives_[collective_id];
  const OperationId participant = std::exchange(collective.participants[member].operation, OperationId::none);
  if (participant == OperationId::none) return;
  operations_[participant].collective = CollectiveId::none;
  mark_complete(participant);
  retire(participant);
  ++collective.left;
  ++collective.pins;
  unpin(collective_id);
}

void Machine::unpin(CollectiveId collective_id) {
  CollectiveInstance& collective = collectives_[collective_id];
  if (--collective.pins > 0 || collective.left < collective.participants.size()) return;
  open_collectives_.erase({collective.comm, collective.ordinal});
  collectives_.remove(collective_id);
}

std::vector<CollectiveId> Machine::open_collectives() const {
  std::vector<CollectiveId> open;
  open.reserve(open_collectives_.size());
  for (const auto& [place, collective] : open_collectives_) open.push_back(collective);
  return open;
}

}  // namespace mpirewind
