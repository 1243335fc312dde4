// A thread that spins makes polls that have failed already in its present run, and most of them go untimed. No call has
// finished since, so the same words and requests mean the same, and such an attempt needs only to be shown and counted.
// Whatever else happens, before the call or in it, is left to the usual way.
#pragma once

#include "traces/recorder/open_calls.hpp"
#include "traces/recorder/repeats.hpp"

namespace mpirewind::recorder {

[[gnu::always_inline]] inline bool is_alone_and_free(const ThreadState& thread) {
  return !thread.busy && phase.load(std::memory_order_relaxed) == Phase::recording &&
         !state->contended.load(std::memory_order_relaxed);
}

[[gnu::always_inline]] inline bool has_same_requests(const Invocation& last, const Words& words) {
  if (last.requests.empty()) return true;
  if (last.has_long_array || !last.has(Role::requests)) return false;
  const auto* array = reinterpret_cast<const void*>(words[last.signature->position[index(Role::requests)]]);
  if (array == nullptr) return false;
  for (std::size_t at = 0; const Handle handle : last.requests) {
    const Word value = last.abi->handle_at(array, at++);
    if (handle == Handle::null ? value != last.abi->request_null : !state->requests.alone_has(handle, value))
      return false;
  }
  return true;
}

// The call, now open, or null if it is no such attempt.
[[gnu::always_inline]] inline Invocation* enter_spinning(const Binding& binding, Words& words, const void* frame) {
  ThreadState* const thread = current_thread;
  if (thread == nullptr || thread->spun != thread->run.serial || !thread->meter.would_skip() || thread->depth > 0 ||
      !is_alone_and_free(*thread))
    return nullptr;
  const Busy busy(*thread);
  const CallSite* const site = state->sites.expected(binding.function, frame);
  Invocation* const call = site != nullptr ? site->last : nullptr;
  if (call == nullptr || call->spun != thread->spun || call->binding != &binding || !has_same_words(*call, words) ||
      !has_same_requests(*call, words))
    return nullptr;
  state->sites.go_on_as_expected();
  state->journal.pin_again(call->entry);
  thread->meter.skip();
  call->words = &words;
  if (call->borrows_statuses) lend_statuses(*call);
  call->timed = false;
  call->start = thread->last_end;
  push_call(*call, frame);
  return call;
}

// False if the call is still to be closed.
[[gnu::always_inline]] inline bool leave_spinning(Invocation& call, const void* frame, int code) {
  ThreadState& thread = *call.thread;
  if (code != 0 || !call.open || call.frame != frame || call.spun != thread.run.serial || !is_alone_and_free(thread) ||
      !call.found_nothing())
    return false;
  const Busy busy(thread);
  if (!state->journal.failed_again(call.entry, thread.run, *thread.slot)) return false;
  pop_call(call, call.start);
  return true;
}

}  // namespace mpirewind::recorder
