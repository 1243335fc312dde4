#include "traces/recorder/intercept.hpp"

#include <unistd.h>

#include <new>

#include "traces/recorder/arguments.hpp"
#include "traces/recorder/heartbeat.hpp"
#include "traces/recorder/state.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

// Each name leads to the next definition of that same name, so a profiling tool behind us stays in the chain.
[[gnu::noinline]] Entry resolve(Binding& binding) noexcept {
  if (void* real = find_real(binding.symbol)) return binding.real = reinterpret_cast<Entry>(real);
  say("the program calls " + std::string(binding.symbol) + ", which no loaded library defines");
  _exit(127);  // as the loader would
}

class Busy {
 public:
  explicit Busy(ThreadState& thread) : thread_(thread) { set(true); }
  ~Busy() { set(false); }

 private:
  void set(bool busy) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread_.busy = busy;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  ThreadState& thread_;
};

void give_up() {
  if (phase.exchange(Phase::off) != Phase::off && state != nullptr) state->journal.file().lose(Loss::no_memory);
}

void show_innermost_call(ThreadState& thread) {
  publish(thread.slot->call, std::uint32_t{0});
  if (thread.depth == 0) return;
  const Invocation& call = thread.calls[thread.depth - 1];
  thread.slot->start = call.start;
  thread.slot->error = raw(call.raised);
  publish(thread.slot->call, call.entry + 1);
}

void log_failed_poll(Invocation& call, Ticks end) {
  ThreadState& thread = *call.thread;
  const Clock& clock = state->clock;
  const Duration now = clock.duration(end - clock.origin());
  PollRun& run = thread.run;
  if (run.serial == 0) {
    thread.meter.begin(now);
    run.start = call.start;
    run.effort_before = thread.meter.total();
  } else {
    thread.meter.leave_poll(now);
    thread.slot->worked =
        (thread.meter.total() - run.effort_before).is_work_in(clock.duration(end - run.start)) ? 1 : 0;
  }
  state->journal.failed(call.entry, call.start, end, run, *thread.slot);
}

void log_finished_call(Invocation& call, Ticks end) {
  ThreadState& thread = *call.thread;
  Journal& journal = state->journal;
  if (thread.run.serial != 0) journal.end_run(thread.run, *thread.slot);
  if (call.revised) journal.unpin(std::exchange(call.entry, journal.pin(call.logged)));
  journal.finished(call.entry, call.start, end);
}

void close_call(Invocation& call, ErrorClass error, Ticks end) {
  ThreadState& thread = *call.thread;
  const bool failed_poll = error == ErrorClass::none && call.found_nothing();
  if (error != ErrorClass::none) call.revise().error = error;
  if (error == ErrorClass::none && !failed_poll) {
    read_results(call);
  } else {
    read_failure(call, failed_poll);
  }
  thread.last_end = end;
  if (failed_poll) {
    log_failed_poll(call, end);
  } else {
    log_finished_call(call, end);
  }
  if (state->steering && !failed_poll) state->steering->finished(call);
  state->journal.unpin(call.entry);
  call.open = false;
  thread.depth = &call - thread.calls.data();
  show_innermost_call(thread);
  if (state->journal.era_is_full()) change_era();
}

// A call that arrives inside another is recorded only if a callback of the program's makes it.
bool is_programs_call(const ThreadState& thread, const Binding& binding, const CallSite& site) {
  return !site.internal && (thread.depth == 0 || !binding.profiling || site.through_binding);
}

Invocation* open_call(ThreadState& thread, const Binding& binding, Words& words, const void* frame) {
  const Ticks start = std::max(state->clock.now(), thread.last_end);
  CallSite& site = state->sites.find(binding.function, frame);
  if (phase.load(std::memory_order_relaxed) != Phase::initialising && !is_programs_call(thread, binding, site)) {
    return nullptr;
  }
  // An error handler is running, or has jumped out of the call that it was run for.
  if (thread.depth > 0 && thread.calls[thread.depth - 1].raised != ErrorClass::none) {
    close_call(thread.calls[thread.depth - 1], thread.calls[thread.depth - 1].raised, start);
  }
  if (thread.depth == thread.calls.size()) return nullptr;
  if (thread.number == ThreadState::unnumbered) number_thread(thread);

  Invocation& call = thread.calls[thread.depth];
  call.binding = &binding;
  call.meaning = &semantics(binding.function);
  call.signature = &signatures[index(binding.function)];
  call.words = &words;
  call.site = &site;
  call.revised = false;
  call.raised = ErrorClass::none;
  call.start = start;
  call.logged.fixed = {.site = state->journal.number_of(site), .thread = thread.number};
  call.logged.lists.clear();
  call.logged.text.clear();
  if (!read_arguments(call)) return nullptr;
  if (thread.run.serial != 0) thread.meter.enter_poll(state->clock.duration(start - state->clock.origin()));
  call.entry = state->journal.pin(call.logged);
  call.open = true;
  ++thread.depth;
  show_innermost_call(thread);
  if (call.meaning->action == Action::abort) state->journal.file().flush();
  return &call;
}

bool starts_mpi(Function function) {
  return semantics(function).action == Action::init || function == Function::Session_init;
}

// These two hold all that can throw. intercept() then has no handler, and the program's exceptions pass through it.
[[gnu::noinline]] Invocation* enter(const Binding& binding, Words& words, const void* frame) noexcept {
  try {
    const Phase now = phase.load(std::memory_order_acquire);
    if (now != Phase::recording && now != Phase::finalised) {
      if (now != Phase::dormant || !starts_mpi(binding.function)) return nullptr;
      start_recording(binding.function);
      if (phase != Phase::initialising) return nullptr;
    }
    ThreadState& thread = current_thread != nullptr ? *current_thread : join_thread();
    if (thread.busy) return nullptr;
    const Busy busy(thread);
    const auto lock = lock_state();
    return open_call(thread, binding, words, frame);
  } catch (const std::bad_alloc&) {
    give_up();
    return nullptr;
  }
}

[[gnu::noinline]] void leave(Invocation& call, int code) noexcept {
  if (!call.open || phase.load(std::memory_order_relaxed) == Phase::off) return;
  try {
    const Ticks end = std::max(state->clock.now(), call.start + 1);
    const Busy busy(*call.thread);
    const auto lock = lock_state();
    close_call(call, code == 0 ? ErrorClass::none : error_class_of(call, code), end);
    if (call.meaning->action == Action::finalize && code == 0) {
      phase = Phase::finalised;
      last_pulse();
    }
  } catch (const std::bad_alloc&) {
    give_up();
  }
}

}  // namespace

[[gnu::noinline]] int intercept(Binding& binding, Words& words, const void* frame) {
  Entry real = binding.real.load(std::memory_order_relaxed);
  if (real == nullptr) real = resolve(binding);
  Invocation* call = enter(binding, words, frame);
  if (call == nullptr) return invoke(real, words);
  const int code = state->steering ? state->steering->perform(*call, real) : invoke(real, words);
  leave(*call, code);
  return code;
}

}  // namespace mpirewind::recorder
