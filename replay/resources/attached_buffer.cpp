#include "replay/resources/attached_buffer.hpp"

#include "traces/census.hpp"

namespace mpirewind {

BufferUse AttachedBuffers::use_with(const Machine& machine, EventRef send, Bytes size) {
  Buffer& buffer = buffers_[machine.program().process_of(send.thread)];
  // No observer is told when a send completes in its own time, so we look once that matters.
  if (buffer.taken + size + overhead_ > buffer.room) {
    std::erase_if(buffer.stored, [&](const auto& entry) {
      const auto& [id, older] = entry;
      const bool gone = machine[id].complete || machine[id].origin != older.origin;
      if (gone) buffer.taken -= older.size;
      return gone;
    });
  }
  return {send, buffer.attach, buffer.room, buffer.taken + size + overhead_, buffer.stored.size() + 1};
}

void AttachedBuffers::forget(Buffer& buffer, OperationId send) {
  if (const auto stored = buffer.stored.extract(send)) buffer.taken -= stored.mapped().size;
}

void AttachedBuffers::entered(const Machine& machine, EventRef event, const Call& call) {
  const Action action = semantics(call.function).action;
  if (call.outcome != Outcome::returned || (action != Action::attach_buffer && action != Action::detach_buffer)) return;
  Buffer& buffer = buffers_[machine.program().process_of(event.thread)];
  buffer = {.overflowed = buffer.overflowed};
  if (action == Action::detach_buffer) return;
  buffer.attach = event;
  buffer.room = {static_cast<std::uint64_t>(std::max<std::int64_t>(call.value, 0))};
}

// A program that sends larger messages would attach a larger buffer too, so sizes count as recorded.
void AttachedBuffers::sent(const Machine& machine, OperationId send) {
  const Operation& message = machine[send];
  if (message.mode != SendMode::buffered || buffers_[message.owner].overflowed) return;
  Buffer& buffer = buffers_[message.owner];
  forget(buffer, send);
  const BufferUse use = use_with(machine, message.origin, message.recorded_size);
  if (listener_) listener_(use);
  if (use.needed > use.room) {
    overflows_.push_back(use);
    buffer = {.overflowed = true};
  } else if (!message.complete) {
    buffer.stored[send] = {message.origin, message.recorded_size + overhead_};
    buffer.taken = use.needed;
  }
}

void AttachedBuffers::matched(const Machine& machine, OperationId send, OperationId /*receive*/) {
  const Operation& message = machine[send];
  if (message.mode == SendMode::buffered && message.arrived) forget(buffers_[message.owner], send);
}

bool uses_attached_buffer(const Trace& trace) {
  const bool attaches =
      calls_any(trace, [](const Semantics& meaning) { return meaning.action == Action::attach_buffer; });
  if (!attaches && (!trace.blind_spots.empty() || !trace.gaps.empty())) return false;
  return calls_any(trace, [](const Semantics& meaning) { return meaning.mode == SendMode::buffered; });
}

}  // namespace mpirewind
