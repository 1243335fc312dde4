// The part of Steering that holds a thread up before it takes a lock of the program's own.
#include <cerrno>

#include "traces/recorder/state.hpp"
#include "traces/recorder/steering.hpp"
#include "traces/recorder/system.hpp"
#include "traces/recorder/thread_locks.hpp"

namespace mpirewind::recorder {
namespace {

bool follows_another(const PlannedStep& step) {
  return force_of(step) == Force::follow || force_of(step) == Force::follow_entry;
}

}  // namespace

void Steering::watch_locks_if_needed() const {
  const bool pauses = std::ranges::count(delays_, Force::pause, force_of) > 0;
  if (plan_.is_rerun() || (!pauses && std::ranges::none_of(plan_.steps, follows_another))) return;
  // An interpreter's mutexes are not the script's.
  if (state->python.interpreter() != 0) return;
  watch_thread_locks([] {
    ThreadState* thread = current_thread;
    if (phase != Phase::recording || !state->steering || (thread != nullptr && (thread->depth > 0 || thread->busy)))
      return;
    const int programs_errno = errno;
    state->steering->wait_before_lock(thread != nullptr ? &thread->steered : nullptr);
    errno = programs_errno;
  });
}

// No MPI call can be made here.
void Steering::idle_up_to(Duration limit, const auto& ready) {
  const Duration start = read_clock(CLOCK_MONOTONIC);
  for (Duration waited{}; waited < limit && !ready() && !progress_.is_abandoned();
       waited = read_clock(CLOCK_MONOTONIC) - start) {
    progress_.show_holding_up();
    pause_briefly(waited);
  }
}

// The lock may have nothing to do with the next call, and the other thread may need what is done under it. So a thread
// waits at a few only, and for less time at each.
void Steering::wait_before_lock(SteeredThread* thread) {
  constexpr std::uint32_t waits_max = 8;
  constexpr std::uint32_t pauses_max = 2;
  const auto is_due_pause = [](const PlannedStep& delay) {
    return force_of(delay) == Force::pause && delay.ordinal == 0;
  };
  const auto never = [] { return false; };
  // One that has made no call yet takes the pause of the thread that it would become, and so lets another be that.
  if (thread == nullptr) {
    for (PlannedStep& delay : delays_) {
      if (delay.thread != state->threads_numbered || !is_due_pause(delay)) continue;
      const Duration length(std::atomic_ref(delay.answer).exchange(0));
      if (length > Duration{}) progress_.report(delay, StepResult::taken);
      idle_up_to(length, never);
    }
    return;
  }
  const auto has_its_turn = [&] {
    return std::ranges::none_of(due_steps(*thread), [&](const PlannedStep& step) {
      const StepResult other = follows_another(step) ? progress_.result_of(step.answer) : StepResult::taken;
      return other == StepResult::unreached || (other == StepResult::entered && force_of(step) == Force::follow);
    });
  };
  const auto pause = std::ranges::find_if(thread->delays, is_due_pause);
  if (pause != thread->delays.end() && pause->answer != 0 && thread->lock_waits < pauses_max) {
    ++thread->lock_waits;
    idle_up_to(Duration(pause->answer), never);
  } else if (thread->lock_waits < waits_max && !has_its_turn()) {
    idle_up_to(patience() / (2U << thread->lock_waits++), has_its_turn);
  }
}

}  // namespace mpirewind::recorder
