#include "traces/recorder/intercept.hpp"

#include <new>

#include "traces/recorder/arguments.hpp"
#include "traces/recorder/heartbeat.hpp"
#include "traces/recorder/last_words.hpp"
#include "traces/recorder/linked_in.hpp"
#include "traces/recorder/routine_calls.hpp"
#include "traces/recorder/spinning.hpp"
#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {
namespace {

void give_up() {
  if (phase.exchange(Phase::off) != Phase::off && state != nullptr) state->journal.file().lose(Loss::no_memory);
}

[[gnu::noinline]] void log_failed_poll(Invocation& call, Ticks end) {
  ThreadState& thread = *call.thread;
  const Clock& clock = state->clock;
  PollRun& run = thread.run;
  if (run.serial == 0) {
    thread.meter.begin(clock.duration(end - clock.origin()));
    run.start = call.start;
    run.effort_before = thread.meter.total();
  } else if (call.timed) {
    thread.meter.leave_poll(clock.duration(end - clock.origin()));
    thread.slot->worked =
        (thread.meter.total() - run.effort_before).is_work_in(clock.duration(end - run.start)) ? 1 : 0;
  }
  state->journal.failed(call.entry, call.start, end, run, *thread.slot);
  if (call.site->last == &call && !state->steering && !state->python.is_known() && !thread.window_polls.is_open())
    call.spun = thread.spun = run.serial;
}

[[gnu::always_inline]] inline void log_finished_call(Invocation& call, Ticks end) {
  ThreadState& thread = *call.thread;
  Journal& journal = state->journal;
  if (thread.window_polls.is_open() && call.meaning->form == Form::poll) [[unlikely]]
    thread.window_polls.close(thread);
  if (changes_handles(*call.meaning)) journal.begin_generation();
  if (thread.run.serial != 0) journal.end_run(thread.run, *thread.slot);
  if (call.revised) journal.unpin(std::exchange(call.entry, thread.last_entry = journal.pin(call.logged, call.entry)));
  journal.finished(call.entry, call.start, end);
  ++thread.finished_calls;
  if (state->steering) state->steering->finished(call);
}

[[gnu::always_inline]] inline void end_call(Invocation& call, Ticks end) {
  pop_call(call, end);
  if (state->journal.must_repeat_what_is_open()) repeat_what_is_open();
}

[[gnu::noinline]] void finish_call(Invocation& call, Ticks end) {
  log_finished_call(call, end);
  end_call(call, end);
  note_routine(call);
}

// If the call has been left by a jump, its arguments are gone.
[[gnu::cold]] void reject_call(Invocation& call, ErrorClass error, bool returned) {
  const Ticks end = std::max(state->clock.now(), call.start + 1);
  call.thread->window_polls.close(*call.thread);
  call.revise().error = error;
  if (state->buffers) state->buffers->reject(call);
  read_failure(call, returned);
  log_finished_call(call, end);
  end_call(call, end);
}

// An error handler is running, or it or a signal handler has jumped out of the call.
[[gnu::cold]] void close_abandoned_calls(ThreadState& thread, const void* frame) {
  while (thread.depth > 0) {
    Invocation& call = *thread.calls[thread.depth - 1];
    if (call.raised == ErrorClass::none && frame < call.frame) return;
    reject_call(call, call.raised != ErrorClass::none ? call.raised : ErrorClass::other, false);
  }
}

// A call that arrives inside another is recorded only if a callback of the program's makes it. One that ends in
// `return MPI_Comm_free(...)` leaves no frame, so that call counts if the communicator turns out to be the program's.
bool is_programs_call(const ThreadState& thread, const Binding& binding, const CallSite& site) {
  if (site.internal) return !binding.profiling && binding.function == Function::Comm_free;
  return thread.depth == 0 || !binding.profiling || site.through_binding;
}

[[gnu::always_inline]] inline void time_entry(ThreadState& thread, Invocation& call) {
  if (thread.run.serial == 0) {
    call.timed = is_timed_at_entry(call);
  } else {
    call.timed = !state->journal.is_in_run(call.entry, thread.run) || !thread.meter.would_skip();
    if (!call.timed) thread.meter.skip();
  }
  call.start = call.timed ? std::max(state->clock.now(), thread.last_end) : thread.last_end;
  if (thread.run.serial != 0 && call.timed) {
    thread.meter.enter_poll(state->clock.duration(call.start - state->clock.origin()), !call.site->script.empty());
  }
}

[[gnu::always_inline]] inline Invocation* show_call(Invocation& call, const void* frame) {
  ThreadState& thread = *call.thread;
  if (thread.window_polls.is_open() && call.meaning->form != Form::poll && !call.has(Role::window)) [[unlikely]]
    thread.window_polls.close(thread);
  time_entry(thread, call);
  push_call(call, frame);
  return &call;
}

Invocation& begin_invocation(ThreadState& thread, const Binding& binding, CallSite& site, bool may_repeat) {
  const Semantics& meaning = semantics(binding.function);
  const Signature& signature = signatures[index(binding.function)];
  may_repeat = may_repeat && can_repeat(meaning, signature);
  if (may_repeat && site.last == nullptr) site.last = &state->repeatable_calls.emplace_back();
  Invocation& call = may_repeat ? *site.last : thread.own_calls[thread.depth];
  call.abi = &state->abi;
  call.thread = &thread;
  call.depth = thread.depth;
  call.binding = &binding;
  call.meaning = &meaning;
  call.signature = &signature;
  call.telling = signature.telling;
  call.site = &site;
  call.revised = false;
  call.repeats_itself = call.is_routine = false;
  call.borrows_statuses = call.has_long_array = false;
  call.generation = 0;
  call.spun = no_run;
  call.logged.fixed = {.site = state->journal.number_of(site), .thread = thread.number};
  call.logged.lists.clear();
  call.logged.text.clear();
  return call;
}

[[gnu::noinline]] Invocation* open_new_call(ThreadState& thread, const Binding& binding, Words& words, CallSite& site,
                                            const void* frame, bool may_repeat) {
  if ((thread.depth > 0 || binding.function == Function::Abort) && is_being_terminated()) {
    last_pulse();
    phase = Phase::off;
    return nullptr;
  }
  if (thread.number == ThreadState::unnumbered) number_thread(thread);
  Invocation& call = begin_invocation(thread, binding, site, may_repeat);
  call.words = &words;
  call.asked = words;
  if (!read_arguments(call)) return nullptr;
  if (site.internal && binding.function == Function::Comm_free && raw(call.logged.fixed.comm) < 0) return nullptr;
  if (state->buffers) state->buffers->enter(call);
  call.entry = state->journal.pin(call.logged, thread.last_entry);
  call.generation = state->journal.generation();
  if (call.has(Role::window)) thread.window_polls.enter(call);
  show_call(call, frame);
  if (call.meaning->action == Action::abort) state->journal.file().flush();
  return &call;
}

[[gnu::always_inline]] inline Invocation* open_call(ThreadState& thread, const Binding& binding, Words& words,
                                                    const void* frame, const ScriptStack* script) {
  CallSite* found =
      script != nullptr ? &state->sites.find(binding.function, *script) : &state->sites.find(binding.function, frame);
  if (state->python.is_known() && script == nullptr) [[unlikely]]
    found = &state->sites_under_python.find(*found, state->python);
  CallSite& site = *found;
  if (site.internal || thread.depth > 0) [[unlikely]] {
    if (phase != Phase::initialising && !is_programs_call(thread, binding, site)) return nullptr;
    close_abandoned_calls(thread, frame);
    if (thread.depth == thread.calls.size()) return nullptr;
  }
  const bool may_repeat = thread.depth == 0 && !state->contended.load(std::memory_order_relaxed) && !state->buffers;
  Invocation* const last = site.last;
  if (!may_repeat || last == nullptr || last->binding != &binding || !repeat_arguments(*last, words)) {
    return open_new_call(thread, binding, words, site, frame, may_repeat);
  }
  state->journal.pin_again(last->entry);
  return show_call(*last, frame);
}

[[gnu::always_inline]] inline void close_call(Invocation& call) {
  if (call.repeats_itself ? call.thread->window_polls.found_nothing(call) : call.found_nothing()) {
    const Ticks end = call.timed ? std::max(state->clock.now(), call.start + 1) : call.start;
    read_failure(call, false);
    if (state->buffers) state->buffers->leave(call);
    log_failed_poll(call, end);
    if (call.repeats_itself && state->steering) state->steering->reread(call);
    return end_call(call, end);
  }
  const Ticks end = time_return(call);
  read_results(call);
  if (state->buffers) state->buffers->leave(call);
  state->usage.consider(call, end);
  finish_call(call, end);
}

// These two hold all that can throw. intercept() then has no handler, and the program's exceptions pass through it.
[[gnu::noinline]] Invocation* enter(const Binding& binding, Words& words, const void* frame,
                                    const ScriptStack* script) noexcept {
  try {
    const Phase now = phase.load(std::memory_order_acquire);
    if (now != Phase::recording && now != Phase::finalised) {
      if (now != Phase::dormant || !starts_mpi(semantics(binding.function))) return nullptr;
      start_recording(binding.function);
      if (phase != Phase::initialising) return nullptr;
    }
    ThreadState& thread = current_thread != nullptr ? *current_thread : join_thread();
    if (thread.busy) return nullptr;
    const Busy busy(thread);
    thread.is_in_routine = false;
    const auto lock = lock_state();
    return open_call(thread, binding, words, frame, script);
  } catch (const std::bad_alloc&) {
    give_up();
    return nullptr;
  }
}

[[gnu::noinline]] void leave(Invocation& call, const void* frame, int code) noexcept {
  if (!call.open || call.frame != frame || phase.load(std::memory_order_relaxed) == Phase::off) return;
  try {
    const Busy busy(*call.thread);
    const auto lock = lock_state();
    if (code != 0) return reject_call(call, error_class_of(call, code), true);
    // MPICH 5 returns from MPI_Abort, and the program runs on for the moment that its launcher takes.
    if (call.meaning->action == Action::abort) return phase.store(Phase::off);
    close_call(call);
    const bool ends = call.meaning->action == Action::finalize || call.meaning->variant == Variant::closes_session;
    if (ends && !state->has_world_model && state->sessions.empty()) {
      phase = Phase::finalised;
      last_pulse();
    }
  } catch (const std::bad_alloc&) {
    give_up();
  }
}

[[gnu::noinline]] Invocation* enter_from_python(const Binding& binding, Words& words, const void* frame) {
  ScriptStack script;
  read_script_stack(script);
  return enter(binding, words, frame, script.depth > 0 ? &script : nullptr);
}

[[gnu::noinline]] int record_call(Binding& binding, Words& words, const void* frame) {
  const Word caller = record_at(frame).return_address();
  const Entry real = binding.real.load(std::memory_order_relaxed);
  if (!binding.called.load(std::memory_order_relaxed)) [[unlikely]] {
    if (real == nullptr) end_for_lack_of(binding.function);
    look_for_mpi4py(caller);
    binding.called = true;
  }
  Invocation* call =
      is_in_mpi4py(caller) ? enter_from_python(binding, words, frame) : enter(binding, words, frame, nullptr);
  if (call == nullptr) return invoke(real, words);
  const int code = state->steering ? state->steering->perform(*call, real) : invoke(real, words);
  leave(*call, frame, code);
  return code;
}

[[gnu::noinline, gnu::flatten]] int make_other_call(Binding& binding, Words& words, const void* frame) {
  Invocation* const call = enter_spinning(binding, words, frame);
  if (call == nullptr) return record_call(binding, words, frame);
  const int code = invoke(binding.real.load(std::memory_order_relaxed), words);
  if (!leave_spinning(*call, frame, code)) leave(*call, frame, code);
  return code;
}

[[gnu::always_inline]] inline void leave_routine(Invocation& call, const void* frame, int code) noexcept {
  if (code != 0 || !is_still_routine(call, frame)) [[unlikely]]
    return leave(call, frame, code);
  try {
    const Busy busy(*call.thread);
    const Ticks end = time_return(call);
    read_routine_results(call);
    state->usage.consider(call, end);
    if (call.revised) [[unlikely]]
      return finish_call(call, end);
    state->journal.finished(call.entry, call.start, end);
    ++call.thread->finished_calls;
    call.thread->is_in_routine = true;
    end_call(call, end);
  } catch (const std::bad_alloc&) {
    give_up();
  }
}

}  // namespace

[[gnu::noinline]] int intercept(Binding& binding, Words& words, const void* frame) {
  Invocation* const call = enter_routine(binding, words, frame);
  if (call == nullptr) return make_other_call(binding, words, frame);
  const int code = invoke(binding.real.load(std::memory_order_relaxed), words);
  leave_routine(*call, frame, code);
  return code;
}

}  // namespace mpirewind::recorder
