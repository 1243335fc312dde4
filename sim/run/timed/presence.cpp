#include "sim/run/timed/presence.hpp"

#include <algorithm>

namespace mpirewind {

bool Presence::is_away(ProcessId process) const {
  return std::ranges::all_of(machine_->program().trace()[process].threads, [&](ThreadId thread) {
    const Phase phase = machine_->phase(thread);
    return (phase == Phase::held && !polls_[index(thread)]) || phase == Phase::dead;
  });
}

void Presence::when_inside(ProcessId process, EventQueue::Task task, const Transfers::Stopped& on_stop) {
  if (is_away(process)) return waiting_[process].push_back(std::move(task));
  const FinishTime awake = injector_->end_of_work(process, events_->now(), {});
  awake.time ? events_->at(*awake.time, std::move(task)) : on_stop(awake.fault);
}

void Presence::enter(EventRef event) {
  const Program& program = machine_->program();
  polls_[index(event.thread)] = program.call(event).outcome == Outcome::empty && program.timing(event).repeats > 1;
  serve(program.process_of(event.thread));
}

bool Presence::serve_the_rest() {
  const auto found = std::ranges::find_if(waiting_, [this](const auto& entry) { return !is_away(entry.first); });
  if (found == waiting_.end()) return false;
  serve(found->first);
  return true;
}

void Presence::serve(ProcessId process) {
  if (const auto due = waiting_.extract(process)) {
    for (const EventQueue::Task& task : due.mapped()) task();
  }
}

}  // namespace mpirewind
