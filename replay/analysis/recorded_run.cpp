#include "replay/analysis/recorded_run.hpp"

#include <algorithm>
#include <set>

#include "replay/analysis/hangs/thread_status.hpp"
#include "sim/run/strategies/skipping.hpp"
#include "traces/census.hpp"
#include "traces/error.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

constexpr std::uint64_t guessing_steps_max = 20'000'000;

struct Attempt {
  std::size_t unexplained = 0;  // threads that stood still although they could have gone on
  std::vector<Choice> guesses;  // other answers that might explain more
  std::uint64_t steps = 0;
};

std::set<Rank> recent_senders(const Machine& machine, ProcessId process) {
  std::set<Rank> senders;
  for (const MatchQueue::Entry& entry : machine.matching().unexpected_at(process).entries())
    senders.insert(entry.envelope.source);
  for (const ThreadId thread : machine.program().trace()[process].threads) {
    for (const OperationId id : machine.awaited(thread)) {
      if (machine[id].role == Role::receive && machine[id].matched) senders.insert(machine[id].source);
    }
  }
  return senders;
}

// The library refused a message as too long, and every message that the machine paired fits.
bool misses_truncation(const Machine& machine) {
  const Trace& trace = machine.program().trace();
  bool refused = false;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    const std::optional<EventRef> fatal = fatal_call(trace, as<ProcessId>(process));
    refused |= fatal && trace.call(*fatal).error == ErrorClass::truncate;
  }
  return refused && machine.anomalies().violations().empty();
}

Attempt attempt(const Program& program, const std::vector<Choice>& matches) {
  AsRecorded strategy(matches);
  const RunOutcome outcome = run({program, strategy});
  const Machine& machine = outcome.machine;
  const std::vector<ThreadStatus> statuses = recorded_statuses(machine);
  Attempt result{
      .unexplained = machine.anomalies().first_unmatched_call() || misses_truncation(machine) ? statuses.size() : 0,
      .steps = machine.steps() + machine.footprint()};
  for (const ThreadStatus& status : statuses) result.unexplained += status.activity == Activity::stalled ? 1 : 0;
  for (Choice guess : result.unexplained == 0 ? std::vector<Choice>() : strategy.deviations()) {
    if (guess.freedom != Freedom::sender || std::find(matches.begin(), matches.end(), guess) != matches.end()) continue;
    const std::int64_t tried = guess.answer;
    for (const Rank sender : recent_senders(machine, program.process_of(guess.event.thread))) {
      guess.answer = raw(sender);
      if (guess.answer != tried) result.guesses.push_back(guess);
    }
  }
  return result;
}

}  // namespace

std::vector<Choice> unseen_matches(const Program& program) {
  const Trace& trace = program.trace();
  if (!trace.census.wildcards || !trace.census.unusual_outcomes) return {};
  std::vector<Choice> matches;
  Attempt best = attempt(program, matches);
  for (std::uint64_t steps = 0; !best.guesses.empty() && steps < guessing_steps_max;) {
    matches.push_back(best.guesses.back());
    best.guesses.pop_back();
    Attempt next = attempt(program, matches);
    steps += next.steps;
    if (next.unexplained < best.unexplained) {
      best = std::move(next);
    } else {
      matches.pop_back();
    }
  }
  return matches;
}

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
  AsRecorded in_full(unseen_matches(*program_));
  std::optional<SkippingAsRecorded> skipping;
  if (observers_.empty() && SkippingAsRecorded::suits(*program_)) skipping.emplace(*program_);
  AsRecorded& strategy = skipping ? *skipping : in_full;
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
