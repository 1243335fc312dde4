// The timed driver's threads: the work between their calls, and the faults that stop or kill them.
#include <algorithm>

#include "sim/program/hash.hpp"
#include "sim/run/timed/timed_run.hpp"

namespace mpirewind {
namespace {

// What the model gives no time of its own takes its recorded time: local calls such as file access, and the work
// between failed polls. Polls with no work between them are a wait, which the call after them stands for.
Duration unmodelled_time(const Program& program, EventRef event) {
  const Call& call = program.call(event);
  if (call.outcome == Outcome::empty) {
    const Timing timing = program.timing(event);
    return timing.worked || timing.repeats == 1 ? timing.duration : Duration{};
  }
  const Action action = semantics(call.function).action;
  const bool local = action == Action::local || action == Action::unmodelled || action == Action::acquire ||
                     action == Action::release || action == Action::window_access;
  return local ? program.timing(event).duration : Duration{};
}

// The launcher needs as long to start a job as the root's spawn took, and some time even where the trace has none.
// Without that a parent would outrun all its children.
Duration launch_time(const Program& program, EventRef event) {
  const Call& call = program.call(event);
  if (semantics(call.function).action != Action::spawn || call.items == ListId::none) return {};
  return std::max<Duration>(program.timing(event).duration, std::chrono::milliseconds(1));
}

}  // namespace

bool TimedRun::admit(Machine& machine, EventRef event) {
  if (!strategy_->admit(machine, event)) return false;
  Approach& approach = approaches_[index(event.thread)];
  const ProcessId process = program_->process_of(event.thread);
  if (approach.stage == Approach::Stage::fresh) {
    if (!doomed_.empty() && is_stillborn(process)) return false;
    approach = {Approach::Stage::computing, now(),
                program_->compute_before(event) + approach.unmodelled + launch_time(*program_, event)};
  }
  if (!finish_work(event)) return false;
  if (approach.stage == Approach::Stage::computing && !injector_.faults().empty()) {
    approach = {Approach::Stage::at_the_call, now()};
    for (const std::size_t fault : injector_.reach_call(process, event, program_->call(event), now())) strike(fault);
    if (transfers_.is_dead(process) || !finish_work(event)) return false;
  }
  approach = {.unmodelled = unmodelled_time(*program_, event)};
  last_activity_ = now();
  digest_ = hash_of(digest_, now().count(), event.thread);
  acknowledge(process);
  return true;
}

// True if the thread's work is done. Otherwise it is resumed when that seems due, and this is asked again.
bool TimedRun::finish_work(EventRef event) {
  const Approach& approach = approaches_[index(event.thread)];
  const ProcessId process = program_->process_of(event.thread);
  const FinishTime end = injector_.end_of_work(process, approach.since, approach.work);
  if (!end.time) {
    casualties_.push_back({process, end.fault, injector_.state(end.fault).began.value_or(now()), event,
                           approach.stage == Approach::Stage::at_the_call});
    return false;
  }
  if (*end.time <= now()) return true;
  events_.at(*end.time, [this, thread = event.thread] { machine_.resume(thread); });
  return false;
}

void TimedRun::strike(std::size_t fault) {
  const Fault& rule = injector_.faults()[fault];
  if (rule.kind() == FaultKind::ceiling) {
    injector_.count_effect(fault, now());
    if (ceiling_listener_) std::ranges::for_each(rule.limits, ceiling_listener_);
  } else if (rule.kind() == FaultKind::crash) {
    kill(rule.process, fault);
  } else if (rule.kind() == FaultKind::fail_spawn || rule.kind() == FaultKind::fail_connect) {
    // The trace holds no path for the error, and the default handler ends the process (MPI 3.1, section 8.3).
    kill(program_->process_of(injector_.state(fault).call.thread), fault);
  } else if (rule.kind() == FaultKind::node_loss) {
    for (std::size_t number = 0; number < placement_->process_count(); ++number) {
      const auto process = as<ProcessId>(number);
      if (placement_->node_of(process) == rule.nodes.front()) kill(process, fault);
    }
  }
}

void TimedRun::kill(ProcessId process, std::size_t fault) {
  const std::vector<ThreadId>& threads = program_->trace()[process].threads;
  const auto lives = [this](ThreadId thread) {
    const Phase phase = machine_.phase(thread);
    return phase != Phase::ended && phase != Phase::dead && phase != Phase::unspawned;
  };
  if (machine_.phase(threads.front()) == Phase::unspawned) doomed_.emplace(process, fault);
  const ThreadId caller = injector_.state(fault).call.thread;
  const bool own_call = std::ranges::find(threads, caller) != threads.end();
  const auto thread = own_call ? std::ranges::find(threads, caller) : std::ranges::find_if(threads, lives);
  if (thread == threads.end() || !lives(*thread)) return;
  casualties_.push_back(
      {process, fault, now(), machine_.cursor(*thread), own_call || machine_.phase(*thread) == Phase::blocked});
  injector_.count_effect(fault, now());
  transfers_.bury(process);
  machine_.kill(process);
  last_activity_ = now();
}

bool TimedRun::is_stillborn(ProcessId process) {
  const auto doom = doomed_.find(process);
  if (doom != doomed_.end()) kill(process, doom->second);
  return doom != doomed_.end();
}

void TimedRun::left(const Machine& /*machine*/, EventRef event, const Call& /*call*/) {
  last_activity_ = now();
  digest_ = hash_of(digest_, now().count(), event.thread, event.position);
  if (event.position + 1 == program_->length(event.thread)) acknowledge(program_->process_of(event.thread));
}

}  // namespace mpirewind
