#include "replay/analysis/unseen_matches.hpp"

#include <algorithm>
#include <set>

#include "replay/analysis/hangs/thread_status.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"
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
    refused |= fatal && trace[*fatal].call.error == ErrorClass::truncate;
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

}  // namespace mpirewind
