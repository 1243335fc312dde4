#include "replay/analysis/resources/attached_buffer.hpp"

#include <algorithm>

#include "traces/census.hpp"
#include "traces/sessions.hpp"

namespace mpirewind {
namespace {

// A trace of version 1 does not hold the size of a communicator's buffer.
Bytes room_attached_by(const Call& call) {
  const bool unknown = call.comm != Handle::none && call.base == Address::unknown && call.value == 0;
  if (call.base == Address::automatic || unknown) return Bytes::unlimited();
  return {static_cast<std::uint64_t>(std::max<std::int64_t>(call.value, 0))};
}

}  // namespace

AttachedBuffers::Buffer& AttachedBuffers::buffer_for(const Machine& machine, ProcessId process, CommId comm) {
  return buffers_[process][machine.matching().buffer_for(process, comm, machine.state())];
}

void AttachedBuffers::forget(Buffer& buffer, OperationId send) {
  if (const auto stored = buffer.stored.extract(send)) buffer.taken -= stored.mapped().size;
}

// No observer is told when a send completes in its own time, so we look once that matters.
void AttachedBuffers::forget_completed(const Machine& machine, Buffer& buffer) {
  std::erase_if(buffer.stored, [&](const auto& entry) {
    const auto& [id, older] = entry;
    const bool gone = machine[id].complete || machine[id].origin != older.origin;
    if (gone) buffer.taken -= older.size;
    return gone;
  });
}

BufferUse AttachedBuffers::use_with(const Machine& machine, Buffer& buffer, EventRef send, Bytes size) const {
  if (buffer.taken + size + overhead_ > buffer.room) forget_completed(machine, buffer);
  return {send, buffer.attach, buffer.room, buffer.taken + size + overhead_, buffer.stored.size() + 1};
}

BufferUse AttachedBuffers::use_with(const Machine& machine, EventRef send) {
  const Call& call = machine.program().call(send);
  const ProcessId process = machine.program().process_of(send.thread);
  Buffer& buffer = buffer_for(machine, process, machine.comm_of(process, call.comm));
  return use_with(machine, buffer, send, machine.program().recorded_size(call.send));
}

bool AttachedBuffers::are_empty(const Machine& machine, ProcessId process) {
  return std::ranges::all_of(buffers_[process], [&](auto& entry) {
    forget_completed(machine, entry.second);
    return entry.second.stored.empty();
  });
}

void AttachedBuffers::entered(const Machine& machine, EventRef event, const Call& call) {
  if (is_refused_buffered_send(call) && refused_.insert(event.thread).second) {
    const BufferUse use = use_with(machine, event);
    if (use.needed > use.room || use.messages > 1) refusals_.push_back(use);
  }
  const Semantics& meaning = semantics(call.function);
  const bool attaches = meaning.action == Action::attach_buffer;
  const bool detaches = (meaning.action == Action::detach_buffer && meaning.variant != Variant::flush_buffer) ||
                        (meaning.variant == Variant::closes_session && raw(call.handle) >= 0);
  if (call.outcome != Outcome::returned || (!attaches && !detaches)) return;
  const ProcessId process = machine.program().process_of(event.thread);
  const std::optional<CommId> owner = mpi::Matching::buffer_named(process, call, machine.state());
  if (!owner) return;
  buffers_[process].erase(*owner);
  if (attaches) buffers_[process][*owner] = {.attach = event, .room = room_attached_by(call)};
}

// A program that sends larger messages would attach a larger buffer too, so sizes count as recorded.
void AttachedBuffers::sent(const Machine& machine, OperationId send) {
  const Operation& message = machine[send];
  if (message.mode != SendMode::buffered || overflowed_.contains(message.owner)) return;
  Buffer& buffer = buffer_for(machine, message.owner, message.comm);
  if (buffer.room == Bytes::unlimited()) return;
  forget(buffer, send);
  const BufferUse use = use_with(machine, buffer, message.origin, message.recorded_size);
  if (listener_) listener_(use);
  if (use.needed > use.room) {
    overflows_.push_back(use);
    overflowed_.insert(message.owner);
    buffers_.erase(message.owner);
  } else if (!message.complete) {
    buffer.stored[send] = {message.origin, message.recorded_size + overhead_};
    buffer.taken = use.needed;
  }
}

void AttachedBuffers::matched(const Machine& machine, OperationId send, OperationId /*receive*/) {
  const Operation& message = machine[send];
  if (message.mode == SendMode::buffered && message.arrived)
    forget(buffer_for(machine, message.owner, message.comm), send);
}

bool uses_attached_buffer(const Trace& trace) {
  const bool attaches =
      calls_any(trace, [](const Semantics& meaning) { return meaning.action == Action::attach_buffer; });
  const auto& called = trace.census.functions;
  if (called[index(Function::Session_attach_buffer)] && has_in_place_of_session(trace, Handle::none)) return false;
  if (!attaches && (!trace.blind_spots.empty() || !trace.gaps.empty())) return false;
  return calls_any(trace, [](const Semantics& meaning) { return meaning.mode == SendMode::buffered; });
}

bool is_refused_buffered_send(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return call.outcome == Outcome::rejected && call.error == ErrorClass::buffer && meaning.mode == SendMode::buffered;
}

}  // namespace mpirewind
