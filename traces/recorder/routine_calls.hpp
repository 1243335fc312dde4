// Most calls of a loop repeat the last one of their site, in a process that is only recorded: it has one thread in MPI,
// is not steered, and is in no run of polls. That is noted once as a call finishes, and the next need not ask again.
// Whatever else happens, before the call or in it, is left to the usual way.
#pragma once

#include "traces/recorder/call_times.hpp"
#include "traces/recorder/spinning.hpp"

namespace mpirewind::recorder {

// After a call has finished in the usual way.
inline void note_routine(Invocation& call) {
  ThreadState& thread = *call.thread;
  thread.is_in_routine = thread.depth == 0 && !state->steering && !state->buffers && !state->python.is_known() &&
                         !thread.window_polls.is_open();
  call.is_routine = call.site->last == &call && call.meaning->form != Form::poll && !call.site->internal;
}

// The call, now open, or null if it is no such call.
[[gnu::always_inline]] inline Invocation* enter_routine(const Binding& binding, Words& words,
                                                        const void* frame) noexcept {
  ThreadState* const thread = current_thread;
  if (thread == nullptr || !thread->is_in_routine || !is_alone_and_free(*thread)) return nullptr;
  const Busy busy(*thread);
  const CallSite* const site = state->sites.expected(binding.function, frame);
  Invocation* const call = site != nullptr ? site->last : nullptr;
  if (call == nullptr || !call->is_routine || call->binding != &binding) return nullptr;
  if (!repeat_arguments(*call, words)) {
    call->generation = 0;  // its requests may no longer be those that were logged
    return nullptr;
  }
  thread->is_in_routine = false;
  state->sites.go_on_as_expected();
  state->journal.pin_again(call->entry);
  call->timed = is_timed_at_entry(*call);
  call->start = call->timed ? std::max(state->clock.now(), thread->last_end) : thread->last_end;
  push_call(*call, frame);
  return call;
}

// A callback of the program's may have made calls in it.
[[gnu::always_inline]] inline bool is_still_routine(const Invocation& call, const void* frame) {
  const ThreadState& thread = *call.thread;
  return call.open && call.frame == frame && thread.run.serial == 0 && !thread.window_polls.is_open() &&
         is_alone_and_free(thread);
}

[[gnu::always_inline]] inline void read_routine_results(Invocation& call) {
  if (call.meaning->action == Action::complete) return read_completions(call);
  if (call.logged.fixed.request != Handle::none) return bind_request(call);
  if (call.meaning->action == Action::send) return count_traffic(call.logged.fixed, Rank::none, Tag::none);
  read_results(call);
}

}  // namespace mpirewind::recorder
