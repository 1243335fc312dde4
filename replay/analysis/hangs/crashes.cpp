// The processes of a recorded run that died, aborted the job, or left without MPI_Finalize.
#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "replay/analysis/hangs/hangs.hpp"
#include "sim/mpi/waits.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// A process outlives an injected error, unless that ends it as an error handler would.
std::optional<EventRef> call_died_in(const Trace& trace, ProcessId process) {
  const std::optional<EventRef> fatal = fatal_call(trace, process);
  const Ending& ending = trace[process].ending;
  const bool as_by_handler = ending.fate == Fate::stopped || (ending.fate == Fate::exited && ending.code != 0);
  return fatal && was_made_to_fail(trace.call(*fatal)) && !as_by_handler ? std::nullopt : fatal;
}

Death death_of(const Trace& trace, ProcessId process) {
  const std::optional<EventRef> fatal = call_died_in(trace, process);
  const Fate fate = trace[process].ending.fate;
  if (fatal && semantics(trace.call(*fatal).function).action == Action::abort) return Death::abort_call;
  const bool rejected = fatal && trace.call(*fatal).outcome == Outcome::rejected;
  if (fate == Fate::signalled && !rejected) return Death::signal;
  if (fate == Fate::vanished && !rejected) return Death::vanishing;
  return rejected ? Death::rejection : fatal ? Death::exit_inside : Death::exit_outside;
}

// As by an error about the lost connection.
bool may_be_secondary(const Trace& trace, ProcessId process) {
  const Death death = death_of(trace, process);
  if (death != Death::rejection) return death == Death::exit_inside;
  const ErrorClass error = trace.call(*fatal_call(trace, process)).error;
  return error == ErrorClass::other || error == ErrorClass::internal;
}

// The machine may have stopped short of a dead process's last call, or in another of its threads.
void place_culprits(Diagnosis& crash, const BlockedGroup& group) {
  const Trace& trace = crash.trace();
  for (std::size_t nth = 0; nth < group.culprits.size(); ++nth) {
    const ThreadId thread = group.culprits[nth];
    const std::optional<EventRef> fatal = call_died_in(trace, trace[thread].process);
    if (!fatal && trace[thread].events.empty()) continue;
    crash.calls[nth].event = fatal.value_or(EventRef{thread, trace[thread].events.size() - 1});
    crash.calls[nth].relation = fatal ? InvolvedCall::Relation::at : InvolvedCall::Relation::after;
  }
}

}  // namespace

std::vector<Diagnosis> crashes(const Machine& machine, const std::vector<ThreadStatus>& statuses,
                               const std::vector<BlockedGroup>& groups, bool calls_in_order) {
  const Trace& trace = machine.program().trace();
  std::map<std::tuple<Death, int, std::uint64_t, bool>, BlockedGroup> deaths;
  for (const BlockedGroup& group : groups) {
    if (group.activity != Activity::crashed) continue;
    const ProcessId process = trace[group.culprits.front()].process;
    const std::optional<EventRef> fatal = fatal_call(trace, process);
    BlockedGroup& alike = deaths[{death_of(trace, process), trace[process].ending.code,
                                  fatal ? site_key(trace.call(*fatal)) : 0, may_be_secondary(trace, process)}];
    alike.activity = Activity::crashed;
    alike.culprits.push_back(group.culprits.front());
    alike.victims.insert(alike.victims.end(), group.waiters.begin(), group.waiters.end());
    alike.victims.insert(alike.victims.end(), group.victims.begin(), group.victims.end());
  }
  std::vector<Diagnosis> found;
  for (auto& [way, group] : deaths) {
    const auto [death, code, site, secondary] = way;
    std::ranges::sort(group.victims);
    Diagnosis& crash = found.emplace_back(outline_group(machine, statuses, group));
    place_culprits(crash, group);
    crash.kind = Kind::crash;
    crash.blame = death == Death::abort_call || death == Death::exit_outside ? Blame::application : Blame::unknown;
    crash.cause =
        Crash{death, calls_in_order ? std::optional(open_objects(machine, crash.calls.front().process)) : std::nullopt,
              secondary};
  }
  return found;
}

}  // namespace mpirewind
