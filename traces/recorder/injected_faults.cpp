#include "traces/recorder/injected_faults.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "traces/recorder/heartbeat.hpp"
#include "traces/recorder/raised_errors.hpp"
#include "traces/recorder/state.hpp"
#include "traces/recorder/steerable.hpp"

namespace mpirewind::recorder {
namespace {

using namespace std::chrono_literals;

Strike strike_of(const PlannedFault& fault) { return as<Strike>(fault.strike); }

bool fits(std::int64_t wanted, std::int64_t value) { return wanted == PlannedFault::unset || wanted == value; }

// Negative for a process of another job.
int rank_in_world(Handle comm, Rank peer) {
  if (comm == Handle::world) return raw(peer);
  if (raw(comm) < 0 || !state->comms.live(comm) || index(peer) >= state->comms[comm].peers() || !state->has_world_model)
    return -1;
  const Word value = state->comms.value_of(comm);
  const bool is_inter = state->comms[comm].is_inter();
  Word peers = 0;
  Word world = 0;
  const int given = raw(peer);
  int found = -1;
  is_inter ? ask<"PMPI_Comm_remote_group">(value, &peers) : ask<"PMPI_Comm_group">(value, &peers);
  ask<"PMPI_Comm_group">(state->abi.comm_world, &world);
  ask<"PMPI_Group_translate_ranks">(state->abi.handle_at(&peers), 1, &given, state->abi.handle_at(&world), &found);
  ask<"PMPI_Group_free">(&peers);
  ask<"PMPI_Group_free">(&world);
  return found;
}

bool is_larger(const Invocation& call, std::int64_t bound) {
  const CallFields& fixed = call.logged.fixed;
  if (!call.has(Role::send_type) || fixed.send.type < first_logged_type) return false;
  std::int64_t size = 0;
  ask<"PMPI_Type_size_x">(call.handle(Role::send_type), &size);
  return size > 0 && fixed.send.count > bound / size;
}

// The calls that describe the messages which this one sends.
std::vector<CallFields> sends_started_by(const Invocation& call) {
  const Action action = call.meaning->action;
  if ((action == Action::send || action == Action::send_receive) && call.meaning->form != Form::persistent)
    return {call.logged.fixed};
  std::vector<CallFields> sends;
  for (const Handle request : call.requests) {
    if (action == Action::start && raw(request) >= 0) sends.push_back(state->requests[request].origin.call.fixed);
  }
  return sends;
}

std::int64_t messages_passing(const PlannedFault& fault, const Invocation& call) {
  return std::ranges::count_if(sends_started_by(call), [&](const CallFields& sent) {
    return raw(sent.send.peer) >= 0 && fits(fault.tag, raw(sent.send.tag)) &&
           (fault.to == PlannedFault::unset || fault.to == rank_in_world(sent.comm, sent.send.peer)) &&
           (fault.above == PlannedFault::unset || is_larger(call, fault.above));
  });
}

// A wait that will end counts as progress, so that nobody takes the job for hung.
void hold_for(Duration length, bool moves_messages) {
  const Duration end = read_clock(CLOCK_MONOTONIC) + length;
  for (Duration left = length; left > Duration{}; left = end - read_clock(CLOCK_MONOTONIC)) {
    if (moves_messages) drive_progress();
    std::this_thread::sleep_for(std::min<Duration>(left, moves_messages ? 200us : 20ms));
    publish(state->header().progress, state->clock.now());
  }
}

}  // namespace

InjectedFaults::InjectedFaults(std::vector<PlannedFault> all, std::int64_t job, std::int64_t rank)
    : started_(read_clock(CLOCK_MONOTONIC)) {
  for (PlannedFault& fault : all) {
    const bool is_own = fits(fault.job, job) && fits(fault.rank, rank);
    if (is_own || rank == 0) state->journal.note(LoggedInjection{fault.spec});
    if (!is_own) continue;
    const bool slows = strike_of(fault) == Strike::slow;
    const bool waits_for_call = fault.functions.size() == 1 || fault.nth_call > 1;
    const auto began = slows && !waits_for_call ? std::optional(started_ + Duration(fault.at_ns)) : std::nullopt;
    slows_ |= slows;
    faults_.push_back({.plan = std::move(fault), .began = began});
  }
}

bool InjectedFaults::counts(const Armed& fault, const Invocation& call, Duration now) const {
  return !fault.began && now - started_ >= Duration(fault.plan.at_ns) &&
         std::ranges::binary_search(fault.plan.functions, index(call.binding->function));
}

// Of a fault that has set in. False if it leaves this call alone.
bool InjectedFaults::add_effect(Armed& fault, const Invocation& call, Pace& pace, Duration now, Effects& effects) {
  const PlannedFault& plan = fault.plan;
  const Duration length(plan.length_ns);
  const Duration began = fault.began.value_or(now);
  const Duration end = plan.length_ns == PlannedFault::unset ? Duration::max() : began + length;
  if (plan.breaks_call()) {
    if (strike_of(plan) == Strike::error && fault.has_struck) return false;
    if (effects.breaks == nullptr || plan.strike < effects.breaks->strike) effects.breaks = &plan;
  } else if (strike_of(plan) == Strike::pause) {
    effects.standstill = std::max(effects.standstill, end - now);
  } else if (strike_of(plan) == Strike::slow) {
    const Duration from = std::max(pace.returned, began);
    if (pace.returned == Duration{} || from >= std::min(now, end)) return false;
    const auto more = (std::min(now, end) - from) * (static_cast<double>(plan.slower_ppm) / 1e6);
    pace.owed += std::chrono::duration_cast<Duration>(std::min<std::chrono::duration<double, std::nano>>(
        more, std::clamp<Duration>(end - now, {}, std::chrono::hours(24 * 365))));
  } else {
    const std::int64_t before = std::exchange(fault.messages, fault.messages + messages_passing(plan, call));
    const std::int64_t wanted = plan.nth_message == PlannedFault::unset ? before + 1 : plan.nth_message;
    if (wanted <= before || wanted > fault.messages) return false;
    effects.delay += length;
  }
  return true;
}

InjectedFaults::Effects InjectedFaults::effects_on(const Invocation& call, Pace& pace, Duration now) {
  Effects effects;
  const auto lock = lock_state();
  for (Armed& fault : faults_) {
    if (counts(fault, call, now)) {
      if (fault.calls + 1 >= fault.plan.nth_call) fault.began = now;
      if (call.meaning->form != Form::poll) ++fault.calls;
    }
    if (!fault.began || !add_effect(fault, call, pace, now, effects) || std::exchange(fault.has_struck, true)) continue;
    state->journal.note(LoggedInjection{fault.plan.spec, 1, strike_of(fault.plan) == Strike::crash ? 1U : 0U});
    state->journal.file().flush();
  }
  return effects;
}

const PlannedFault* InjectedFaults::meet(Invocation& call, Pace& pace) {
  if (faults_.empty() || phase != Phase::recording || call.depth > 0) return nullptr;
  constexpr Duration worth_a_sleep = 100us;
  const int programs_errno = errno;
  const Duration now = read_clock(CLOCK_MONOTONIC);
  const Effects effects = effects_on(call, pace, now);
  const bool is_behind = pace.owed >= worth_a_sleep;
  if (is_behind) {
    hold_for(pace.owed, false);
    pace.owed -= read_clock(CLOCK_MONOTONIC) - now;
  }
  hold_for(effects.standstill, false);
  hold_for(effects.delay, true);
  // The time was spent before the call.
  if (is_behind || effects.standstill + effects.delay > Duration{})
    call.start = call.thread->slot->start = state->clock.now();
  errno = programs_errno;
  return effects.breaks;
}

int InjectedFaults::break_call(const PlannedFault& fault, Invocation& call) {
  if (strike_of(fault) == Strike::error) return raise_error(call, fault.error);
  if (strike_of(fault) == Strike::crash) {
    last_pulse();
    kill(getpid(), SIGKILL);
  }
  while (true) pause();
}

void InjectedFaults::note_return(Pace& pace) const {
  if (slows_) pace.returned = read_clock(CLOCK_MONOTONIC);
}

void InjectedFaults::note_finished(const Invocation& call) {
  if (faults_.empty() || call.meaning->form != Form::poll) return;
  const Duration now = read_clock(CLOCK_MONOTONIC);
  for (Armed& fault : faults_) {
    if (counts(fault, call, now)) ++fault.calls;
  }
}

}  // namespace mpirewind::recorder
