#include "replay/analysis/recorded_run.hpp"

#include <algorithm>

#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/unseen_matches.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/census.hpp"
#include "traces/error.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {

void RecordedRun::observe(Observer& observer) {
  ensure(machine_ == nullptr, "observers come before the run");
  observers_.push_back(&observer);
}

HappensBefore& RecordedRun::order(HappensBefore::Unit unit) {
  const auto [entry, is_new] = orders_.try_emplace(unit, program_->trace(), unit);
  if (is_new) observe(entry->second);
  return entry->second;
}

const Machine& RecordedRun::machine() {
  if (machine_ != nullptr) return *machine_;
  AsRecorded strategy(unseen_matches(*program_));
  machine_ = &outcome_.emplace(run({*program_, strategy, LibraryBehaviour::strictest(), observers_})).machine;
  needed_relaxation_ = strategy.first_forced().has_value();
  return *machine_;
}

const std::vector<ThreadStatus>& RecordedRun::statuses() {
  if (!statuses_) statuses_ = recorded_statuses(machine());
  return *statuses_;
}

const std::vector<BlockedGroup>& RecordedRun::blocked_groups() {
  if (!groups_) groups_ = find_blocked_groups(machine(), statuses());
  return *groups_;
}

bool RecordedRun::needed_relaxation() {
  machine();
  return needed_relaxation_;
}

bool RecordedRun::has_holes() {
  const Trace& trace = program_->trace();
  if (!trace.gaps.empty()) return lacks_calls(trace);
  return machine().anomalies().first_unmatched_call() &&
         std::ranges::all_of(trace.processes, [](const Process& one) { return one.ending.fate == Fate::exited; });
}

bool RecordedRun::has_blind_calls() {
  return machine().anomalies().first_blind_call() || has_unmodelled_calls(program_->trace());
}

bool RecordedRun::is_understood() {
  return machine().anomalies().first_unmatched_call() ? has_blind_calls() && program_->trace().gaps.empty()
                                                      : !has_holes();
}

bool RecordedRun::has_unseen_traffic() {
  if (!has_blind_calls()) return false;
  bool unexplained = machine().anomalies().first_unmatched_call().has_value();
  for (std::size_t process = 0; !unexplained && process < program_->trace().processes.size(); ++process)
    unexplained = !machine().matching().unexpected_at(as<ProcessId>(process)).empty();
  for (const CollectiveId collective : machine().collectives().open()) unexplained |= !machine()[collective].full();
  return unexplained;
}

bool knows_every_call(const Machine& machine) {
  const Trace& trace = machine.program().trace();
  return trace.gaps.empty() && !machine.anomalies().first_blind_call() && !machine.anomalies().first_unmatched_call() &&
         !has_unmodelled_calls(trace);
}

}  // namespace mpirewind
