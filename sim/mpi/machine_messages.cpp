// Point-to-point calls (MPI 3.1, chapter 3), from their arguments to operations.
#include <algorithm>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

void Machine::exchange(const Step& step) {
  const Action action = step.meaning.action;
  const Role role = action == Action::send || action == Action::send_receive ? Role::send
                    : action == Action::probe                                ? Role::probe
                                                                             : Role::receive;
  const std::optional<Transfer> transfer = transfer_of(step, role);
  if (!transfer) return lose_sight(step);
  if (step.meaning.form == Form::persistent) {
    state_of(step.process).persistent.set(step.call.request, *transfer);
    state_of(step.process).requests.set(step.call.request, {.persistent = true});
  } else if (action == Action::send_receive) {
    const std::optional<Transfer> inward = transfer_of(step, Role::receive);
    if (!inward) return lose_sight(step);
    const OperationId receive = launch(*inward, step.event, 1);
    hand_over(step, launch(*transfer, step.event, 0), receive);
  } else {
    hand_over(step, launch(*transfer, step.event, 0));
  }
}

std::optional<Transfer> Machine::transfer_of(const Step& step, Role role) {
  const Membership* membership = membership_of(step.process, step.call.comm);
  if (membership == nullptr) return std::nullopt;
  const Side& side = role == Role::send ? step.call.send : step.call.receive;
  const bool open = role != Role::send;
  const bool valid_peer = side.peer == Rank::null || (open && side.peer == Rank::any) ||
                          (*this)[membership->comm].peer_of(membership->member, side.peer);
  const bool valid_tag = raw(side.tag) >= 0 || (open && side.tag == Tag::any) || side.peer == Rank::null;
  if (!valid_peer || !valid_tag || side.count < 0) return std::nullopt;
  return Transfer{.role = role,
                  .mode = step.meaning.mode,
                  .claims = step.meaning.action == Action::matched_probe,
                  .membership = *membership,
                  .peer = side.peer,
                  .tag = side.tag,
                  .type = side.type,
                  .site = step.call.site,
                  .recorded_size = program_->recorded_size(side)};
}

OperationId Machine::launch(const Transfer& transfer, EventRef origin, std::uint32_t part) {
  if (transfer.peer == Rank::null) return finished_operation(origin);  // section 3.11
  const OperationId id = new_operation(transfer.role, origin, part);
  Operation& operation = operations_[id];
  const Communicator& comm = (*this)[transfer.membership.comm];
  operation.pending = true;
  operation.mode = transfer.mode;
  operation.internal = transfer.internal;
  operation.claimed = transfer.claims;
  operation.turn = transfer.turn;
  operation.comm = transfer.membership.comm;
  operation.member = transfer.membership.member;
  operation.tag = transfer.tag;
  operation.type = transfer.type;
  operation.site = transfer.site;
  operation.recorded_size = transfer.recorded_size;
  operation.size = program_->scaled(transfer.recorded_size);
  if (transfer.peer != Rank::any) {
    operation.peer = comm.members[comm.peers_of(operation.member).first + index(transfer.peer)];
  }
  if (transfer.role == Role::send) {
    operation.source = comm.rank_of(operation.member);
    return launch_send(id);
  }
  operation.source = transfer.peer;
  operation.wildcard = transfer.peer == Rank::any || transfer.tag == Tag::any;
  for (Observer* observer : observers_) observer->posted(*this, id);
  post(id);
  return id;
}

// Returns what the caller waits for, which for a buffered send is not the message.
OperationId Machine::launch_send(OperationId send) {
  Operation& message = operations_[send];
  const EventRef origin = message.origin;
  if (program_->reacts() && !message.internal && program_->resolution(origin, message.part).cancelled) {
    message.pending = false;
    message.complete = true;
    return send;
  }
  const Departure departure = driver_->depart(*this, send);
  message.arrived |= departure.arrived;
  message.complete |= message.internal || (departure.buffered && message.mode != SendMode::synchronous);
  for (Observer* observer : observers_) observer->sent(*this, send);
  offer(send);
  if (message.mode != SendMode::buffered) return send;

  // The message stays in the attached buffer until it would complete as a standard send (section 3.6.1).
  auto& stored = state_of(message.owner).in_attached_buffer;
  if (stored.size() == stored.capacity()) {
    std::erase_if(stored, [this](const auto& older) {
      const bool gone = operations_[older.first].complete;
      if (gone) release(older.first);
      return gone;
    });
    stored.reserve(2 * stored.size());
  }
  stored.emplace_back(send, buffer_for(message.owner, message.comm));
  return finished_operation(origin);
}

// A communicator's own buffer comes before the process's (MPI 4.1, section 3.6).
CommId Machine::buffer_for(ProcessId process, CommId comm) const {
  return state_of(process).comms_with_buffer.contains(comm) ? comm : CommId::none;
}

void Machine::attach_buffer(const Step& step) {
  const CommId comm = comm_of(step.process, step.call.comm);
  if (comm != CommId::none) state_of(step.process).comms_with_buffer.insert(comm);
}

void Machine::detach_buffer(const Step& step) {
  ProcessState& process = state_of(step.process);
  const CommId buffer = comm_of(step.process, step.call.comm);
  if (buffer == CommId::none && step.call.comm != Handle::none) return;
  std::erase_if(process.in_attached_buffer, [&](const auto& stored) {
    if (stored.second == buffer) await(step.event.thread, stored.first);
    return stored.second == buffer;
  });
  if (step.meaning.variant != Variant::flush_buffer) process.comms_with_buffer.erase(buffer);
}

void Machine::receive_claimed(const Step& step) {
  ProcessState& process = state_of(step.process);
  const RequestSlot* slot = process.requests.find(step.call.handle);
  if (slot == nullptr || slot->operation == OperationId::none || !operations_[slot->operation].claimed) {
    return step.call.handle == Handle::null ? hand_over(step, finished_operation(step.event)) : lose_sight(step);
  }
  const OperationId id = slot->operation;
  process.requests.erase(step.call.handle);
  Operation& receive = operations_[id];
  receive.claimed = false;
  receive.wildcard = false;
  if (receive.matched) {
    receive.complete = false;
    receive.origin = step.event;
    receive.site = step.call.site;
    receive.type = step.call.receive.type;
    // Programs size this buffer from the probe's status, so after another match it still fits.
    if (matches_as_recorded_) receive.recorded_size = program_->recorded_size(step.call.receive);
    move_data(receive.partner);
  }
  hand_over(step, id);
}

}  // namespace mpirewind
