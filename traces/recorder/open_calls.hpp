// The calls that a thread is inside, of which its slot in the log shows the innermost.
#pragma once

#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {

// While the thread is inside the recorder.
class Busy {
 public:
  [[gnu::always_inline]] explicit Busy(ThreadState& thread) : thread_(thread) { set(true); }
  [[gnu::always_inline]] ~Busy() { set(false); }

 private:
  [[gnu::always_inline]] void set(bool busy) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_.busy = busy;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  ThreadState& thread_;
};

[[gnu::always_inline]] inline void show_in_slot(const Invocation& call, ThreadState& thread) {
  if (call.repeats_itself && thread.window_polls.hides_lock()) [[unlikely]]
    return;
  ThreadSlot& slot = *thread.slot;
  slot.start = call.start;
  slot.error = raw(call.raised);
  publish(slot.call, call.entry + 1);
}

[[gnu::always_inline]] inline void push_call(Invocation& call, const void* frame) {
  ThreadState& thread = *call.thread;
  thread.last_entry = call.entry;
  call.frame = frame;
  call.raised = ErrorClass::none;
  call.open = true;
  if (thread.depth > 0) publish(thread.slot->call, std::uint32_t{0});
  thread.calls[thread.depth++] = &call;
  show_in_slot(call, thread);
}

[[gnu::always_inline]] inline void pop_call(Invocation& call, Ticks end) {
  ThreadState& thread = *call.thread;
  const std::size_t depth = call.depth;
  thread.last_end = end;
  state->journal.unpin(call.entry);
  call.open = false;
  thread.depth = depth;
  publish(thread.slot->call, std::uint32_t{0});
  if (depth > 0) [[unlikely]]
    show_in_slot(*thread.calls[depth - 1], thread);
}

}  // namespace mpirewind::recorder
