// The part of Steering that keeps a thread to its recorded calls, and stops it for a debugger.
#include <unistd.h>

#include <climits>

#include "traces/recorder/debugger_wait.hpp"
#include "traces/recorder/state.hpp"
#include "traces/recorder/steerable.hpp"
#include "traces/recorder/steering.hpp"

namespace mpirewind::recorder {
namespace {

CallOutline outline_of(const Invocation& call) { return CallOutline::of(call.binding->function, call.logged.fixed); }

void take_steps(const Invocation& call, ExpectedCall& expected) {
  for (PlannedStep& step : expected.steps) step.subject = subject_of(call);
  call.thread->steered.steps = expected.steps;
}

// Whether the poll is new in its thread's run of failed ones, and at least `count` others have come before.
bool follows_distinct_polls(const Invocation& call, std::size_t count) {
  const auto lock = lock_state();
  const PollRun& run = call.thread->run;
  return run.failures.size() >= count && (run.serial == 0 || !state->journal.is_in_run(call.entry, run));
}

}  // namespace

void Steering::tell(Topic topic, const Invocation& call, DepartureCause cause) {
  if (!plan_.is_rerun() || has_told_[index(topic)].exchange(true)) return;
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  Notice notice = identity_;
  notice.host = host.data();
  notice.pid = getpid();
  notice.thread_id = call.thread->id;
  notice.thread = call.thread->steered.number;
  notice.ordinal = call.thread->steered.ordinal;
  notice.call = outline_of(call);
  notice.cause = raw(cause);
  progress_.tell(topic, notice);
}

// Threads are numbered by their first calls, whose order is a race. So each takes a record that starts as it does.
void Steering::find_record(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  thread.seeks_record = false;
  const std::scoped_lock lock(mutex_);
  std::size_t found = std::ranges::find(claimed_records_, false) - claimed_records_.begin();
  for (std::size_t number = records_.size(); number-- > 0;) {
    if (!claimed_records_[number] && records_[number].first == outline_of(call)) found = number;
  }
  if (found == records_.size()) {
    if (records_.front().is_whole == 0) return tell(Topic::end_of_record, call);
    return leave_plan(call, DepartureCause::other_call);
  }
  claimed_records_[found] = true;
  thread.number = found;
  thread.expected.emplace(records_[found]);
}

void Steering::stop_if_due(const Invocation& call, bool fails, std::uint64_t calls_inside) {
  const SteeredThread& thread = call.thread->steered;
  if (!stop_ || stop_->thread != thread.number || stop_->ordinal != thread.ordinal + calls_inside) return;
  const bool is_named = stop_->function == index(call.binding->function);
  const bool is_due = fails                ? stop_->answer >= 0 && follows_distinct_polls(call, stop_->answer)
                      : thread.is_unlisted ? stop_->answer >= 0 && is_named
                                           : call.meaning->form != Form::poll || is_named;
  if (!is_due || progress_.is_abandoned() || has_stopped_.exchange(true)) return;
  // What the process has started must go on, or the others would not get as far as they can.
  const auto keep_messages_moving = [&] {
    if (phase == Phase::finalised) return;
    keep_up();
    drive_progress();
  };
  wait_for_debugger([&] { tell(Topic::stop, call); }, keep_messages_moving);
}

// A lock that the record lists has its place among those of other processes, so it is never taken for a counted one.
bool Steering::is_unlisted_reread(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  ExpectedCalls& expected = *thread.expected;
  if (call.binding->function == Function::Win_sync && call.repeats_itself) return true;
  if (!may_reread_window(call.binding->function, call.logged.fixed) || !expected.is_in_window_loop(outline_of(call)))
    return false;
  const ExpectedCall* const next = expected.next();
  const bool may_be_listed = next != nullptr ? next->outline == outline_of(call) : !expected.is_whole();
  const bool may_be_counted =
      expected.rereads() > 0 && (next == nullptr || call.meaning->action != Action::window_lock);
  if (may_be_listed && !may_be_counted) return false;
  expected.count_reread();
  return true;
}

// For a loop on a window that has ended sooner than recorded. False if the thread now holds a lock out of its turn.
bool Steering::leave_out_rereads(const Invocation& call, bool can_fail) {
  SteeredThread& thread = call.thread->steered;
  ExpectedCalls& expected = *thread.expected;
  bool is_in_turn = true;
  for (auto left = expected.rereads_before(outline_of(call), can_fail).value_or(0); left > 0; --left) {
    is_in_turn |= expected.next()->outline.function == index(Function::Win_unlock);
    for (const PlannedStep& step : expected.next()->steps) {
      if (force_of(step) == Force::follow) is_in_turn &= progress_.result_of(step.answer) == StepResult::taken;
      progress_.report(step, StepResult::taken);
    }
    expected.leave_out_reread();
    ++thread.ordinal;
  }
  return is_in_turn;
}

void Steering::reread(const Invocation& call) {
  if (call.thread->steered.expected) finished(call);
}

// Before each call. True if it is a poll that is to fail; otherwise it gets its steps.
bool Steering::fails_as_recorded(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  thread.is_unlisted = false;
  if (thread.seeks_record) find_record(call);
  if (thread.expected && progress_.is_abandoned()) thread.expected.reset();
  if (!thread.expected) return stop_if_due(call, false), false;

  ExpectedCalls& expected = *thread.expected;
  const bool can_fail = call.meaning->form == Form::poll && may_fail(call);
  const auto is_next = [&] { return expected.next() != nullptr && expected.next()->outline == outline_of(call); };
  thread.is_unlisted = is_unlisted_reread(call);
  if (thread.is_unlisted) return stop_if_due(call, false), false;
  if (!is_next() && !(can_fail && expected.failed_polls() > 0) && !leave_out_rereads(call, can_fail)) {
    leave_plan(call, DepartureCause::cannot_force);
    return let_go(), false;
  }
  if (can_fail && expected.failed_polls() > 0) {
    expected.count_failed_poll();
    return stop_if_due(call, true), true;
  }
  ExpectedCall* const next = expected.next();
  if (is_next()) {
    stop_if_due(call, false);
    return take_steps(call, *next), false;
  }
  if (next == nullptr && !expected.is_whole()) return stop_if_due(call, false), false;
  // A program that polls by the clock does so more often or less, and may still make the same calls after that.
  if (can_fail && !(thread.has_probed && call.has(Role::source)) && may_hold_poll(call))
    return tell(Topic::other_polls, call), true;
  const std::optional<std::uint64_t> inside = expected.calls_inside(outline_of(call));
  stop_if_due(call, false, inside.value_or(0));
  if (inside) return false;
  leave_plan(call, DepartureCause::other_call);
  let_go();
  return false;
}

// After each call but a failed poll. MPI_Init is seen only here, since the plan is read inside it.
void Steering::check_against_record(const Invocation& call) {
  SteeredThread& thread = call.thread->steered;
  if (starts_mpi(*call.meaning) && thread.ordinal == 0) {
    if (!fits_job_) return leave_plan(call, DepartureCause::other_job);
    if (thread.seeks_record) find_record(call);
    stop_if_due(call, false);
  }
  if (!thread.expected) return;
  ExpectedCall* const next = thread.expected->next();
  if (next == nullptr && !thread.expected->is_whole()) {
    thread.expected.reset();
    return tell(Topic::end_of_record, call);
  }
  if (next == nullptr || next->outline != outline_of(call)) return leave_plan(call, DepartureCause::other_call);
  if (next->answers != 0 && next->answers != digest_answers(call.logged.fixed.status, call.list(CallList::completions)))
    return leave_plan(call, DepartureCause::other_answer);
  take_steps(call, *next);
  const bool rereads = may_reread_window(call.binding->function, call.logged.fixed);
  const bool misses_polls = thread.expected->failed_polls() > 0;
  if (rereads) thread.expected->take_reread();
  if ((!rereads && !thread.expected->take_other_call()) || misses_polls) tell(Topic::other_polls, call);
}

}  // namespace mpirewind::recorder
