// Collectives. The n-th collective call of each member on a communicator belongs to its n-th meeting, blocking or not
// (MPI 3.1, sections 5.12 and 5.13).
#include <algorithm>
#include <utility>

#include "sim/hash.hpp"
#include "sim/machine.hpp"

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
  sit_down(step, parent.comm, parent.member, parent.collectives);
}

// MPI_Finalize is collective over the job (section 8.7), but has no place in the order of any communicator's calls.
void Machine::join_finale(const Step& step) {
  const Process& process = program_->trace()[step.process];
  if (program_->trace()[process.job].size == 1) return;
  sit_down(step, directory_->finale_of(process.job), static_cast<std::uint32_t>(process.rank), 0);
}

void Machine::sit_down(const Step& step, CommId comm, std::uint32_t member, std::uint64_t ordinal) {
  const auto [entry, is_first] = open_meetings_.try_emplace({comm, ordinal});
  if (is_first) {
    entry->second = meetings_.add();
    Meeting& fresh = meetings_[entry->second];
    fresh = {.comm = comm, .ordinal = ordinal, .seats = std::move(fresh.seats), .first = step.call, .host = member};
    fresh.seats.assign((*this)[comm].members.size(), {});
    fresh.unpaired = needs_other_side(step.meaning.action);
  }
  const MeetingId id = entry->second;
  Meeting& meeting = meetings_[id];
  if (meeting.seats[member].entered()) return;  // MPI_Finalize, a second time

  const OperationId seat = new_operation(Role::seat, step.event, 0);
  Operation& operation = operations_[seat];
  operation.pending = true;
  operation.comm = comm;
  operation.member = member;
  operation.meeting = id;
  operation.site = step.call.site;
  meeting.seats[member] = {step.event, seat};
  ++meeting.entered;
  hand_over(step, seat);
  for (Observer* observer : observers_) observer->joined(*this, id, member);

  check_terms(id, member, step.call);
  meeting.uneven |= needs_all_members_compared((*this)[comm], meeting.first, step.call);
  if (meeting.full() && meeting.uneven && !meeting.broken) check_all_members(id);
  if (meeting.full() && !meeting.broken) check_flows(id);
  if (meeting.broken) return;
  // The driver may dismiss everyone at once, and the meeting must outlast that.
  ++meeting.pins;
  meeting.seats[member].conducted = driver_->conduct(*this, id, member);
  if (meeting.full()) conclude(id);
  unpin(id);
}

void Machine::check_terms(MeetingId meeting_id, std::uint32_t member, const Call& call) {
  Meeting& meeting = meetings_[meeting_id];
  if (meeting.broken) return;
  const Communicator& comm = (*this)[meeting.comm];
  const Call& first = meeting.first;
  const bool same_terms = call.function == first.function && call.root == first.root &&
                          call.reduction == first.reduction && call.send == first.send && call.receive == first.receive;
  if (same_terms && member != meeting.host && !comm.is_inter()) return;
  const Side& ours = block_of(call);
  const Side& theirs = block_of(first);
  if (const auto about = disagreement(*program_, comm, {meeting.host, first}, {member, call})) {
    meeting.broken = true;
    quarrels_.push_back({meeting_id, *about, meeting.host, member, program_->size(theirs), program_->size(ours)});
    return;
  }
  if (!is_uniform(comm, call)) return;
  const auto compare = [&](std::uint32_t sender, const Side& sent, std::uint32_t receiver, const Side& expected) {
    check_types({.send = meeting.seats[sender].event,
                 .receive = meeting.seats[receiver].event,
                 .sent = program_->size(sent),
                 .room = program_->size(expected),
                 .sent_type = sent.type,
                 .expected_type = expected.type,
                 .sites = hash_of(first.site, call.site)},
                std::min(program_->recorded_size(sent), program_->recorded_size(expected)));
  };
  compare(meeting.host, theirs, member, ours);
  compare(meeting.host, theirs, member, call.receive);
}

void Machine::check_all_members(MeetingId meeting_id) {
  Meeting& meeting = meetings_[meeting_id];
  const std::optional<Dissent> dissent = find_dissent(*program_, (*this)[meeting.comm], meeting);
  if (!dissent) return;
  if (dissent->about == Disagreement::root || semantics(meeting.first.function).makes == Object::communicator) {
    meeting.broken = true;
    quarrels_.push_back({meeting_id, dissent->about, dissent->member, dissent->other, {}, {}});
    return;
  }
  // What follows does not depend on who is right, so it can still be checked.
  const auto is_known = [&](const DifferingArgument& old) {
    return std::ranges::any_of(old.meeting.seats, [&](const Seat& seat) {
      return site_key(program_->call(seat.event)) == site_key(meeting.first);
    });
  };
  if (fidelity_ == Fidelity::exact && std::ranges::none_of(differing_arguments_, is_known))
    differing_arguments_.push_back({dissent->about, meeting});
}

// Where blocks differ by member, each must be as its receiver expects it (section 5.1).
void Machine::check_flows(MeetingId meeting_id) {
  const Meeting& meeting = meetings_[meeting_id];
  const Communicator& comm = (*this)[meeting.comm];
  const Pattern pattern = semantics(meeting.first.function).pattern;
  if (pattern <= Pattern::loose || is_uniform(comm, meeting.first)) return;
  std::vector<Call> calls;
  std::uint64_t arguments = hash_of(meeting.first.function, comm.split);
  for (const Seat& seat : meeting.seats) {
    const Call& call = calls.emplace_back(program_->call(seat.event));
    arguments = hash_of(arguments, call.root, hash_side(call.send), hash_side(call.receive));
  }
  if (!directory_->is_new(arguments)) return;
  bool sound = true;
  for (std::uint32_t member = 0; member < calls.size() && !meeting.broken; ++member) {
    // Those who expect the same as the member before need no second look, if each sender has one block for all.
    const bool repeats = pattern == Pattern::allgather && member > 0 && member != comm.split &&
                         calls[member].receive == calls[member - 1].receive;
    if (repeats) continue;
    const Contribution receiver{member, calls[member]};
    for (const Inflow& flow : inflows(*program_, comm, receiver)) {
      sound &= meeting.broken || check_flow(meeting_id, {flow.from, calls[flow.from]}, receiver, flow.slot);
    }
  }
  if (sound) directory_->note_passed(arguments);
}

bool Machine::check_flow(MeetingId meeting_id, const Contribution& sender, const Contribution& receiver,
                         std::size_t slot) {
  Meeting& meeting = meetings_[meeting_id];
  const auto sent_slot = outflow_slot(*program_, (*this)[meeting.comm], sender, receiver.member);
  const Side& expected = receiver.call.receive;
  if (omits_neighbour(*program_, (*this)[meeting.comm], sender, receiver.member) &&
      program_->size(expected, slot) > Bytes{}) {
    meeting.broken = true;
    quarrels_.push_back(
        {meeting_id, Disagreement::size, sender.member, receiver.member, {}, program_->size(expected, slot)});
    return false;
  }
  if (!sent_slot || (expected.type == TypeId::none && expected.types == ListId::none)) return true;
  const Side& sent = sender.call.send;
  const Violation flow{.send = meeting.seats[sender.member].event,
                       .receive = meeting.seats[receiver.member].event,
                       .sent = program_->size(sent, *sent_slot),
                       .room = program_->size(expected, slot),
                       .sent_type = program_->type(sent, *sent_slot),
                       .expected_type = program_->type(expected, slot),
                       .sites = hash_of(sender.call.site, receiver.call.site)};
  const Bytes length = program_->recorded_size(sent, *sent_slot);
  if (length == program_->recorded_size(expected, slot)) return check_types(flow, length) == TypeFit::exact;
  meeting.broken = true;
  quarrels_.push_back({meeting_id, Disagreement::size, sender.member, receiver.member, flow.sent, flow.room});
  return false;
}

void Machine::conclude(MeetingId meeting_id) {
  Meeting& meeting = meetings_[meeting_id];
  for (std::uint32_t member = 0; member < meeting.seats.size(); ++member) {
    if (!meeting.seats[member].conducted) dismiss(meeting_id, member);
  }
  if (meeting.unpaired) seek_other_side(meeting_id);
}

void Machine::dismiss(MeetingId meeting_id, std::uint32_t member) {
  Meeting& meeting = meetings_[meeting_id];
  meeting.seats[member].dismissed = true;
  if (!meeting.unpaired && !meeting.broken) let_out(meeting_id, member);
}

void Machine::let_out(MeetingId meeting_id, std::uint32_t member) {
  Meeting& meeting = meetings_[meeting_id];
  const OperationId seat = std::exchange(meeting.seats[member].operation, OperationId::none);
  if (seat == OperationId::none) return;
  operations_[seat].meeting = MeetingId::none;
  mark_complete(seat);
  retire(seat);
  ++meeting.left;
  ++meeting.pins;
  unpin(meeting_id);
}

void Machine::unpin(MeetingId meeting_id) {
  Meeting& meeting = meetings_[meeting_id];
  if (--meeting.pins > 0 || meeting.left < meeting.seats.size()) return;
  open_meetings_.erase({meeting.comm, meeting.ordinal});
  meetings_.remove(meeting_id);
}

std::vector<MeetingId> Machine::open_meetings() const {
  std::vector<MeetingId> open;
  open.reserve(open_meetings_.size());
  for (const auto& [place, meeting] : open_meetings_) open.push_back(meeting);
  return open;
}

}  // namespace mpirewind
