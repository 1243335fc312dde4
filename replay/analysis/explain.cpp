#include "replay/analysis/explain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "replay/analysis/hangs/crashes.hpp"
#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/misfits.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/holes.hpp"
#include "traces/census.hpp"
#include "traces/describe.hpp"
#include "traces/divergence.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t gaps_listed_max = 5;
constexpr std::size_t places_listed_max = 6;

std::vector<std::string> unsupported_functions(const Trace& trace) {
  std::set<std::string> names;
  for (std::size_t row = 0; row < function_count; ++row) {
    const auto function = as<Function>(row);
    if (trace.census.functions[row] && semantics(function).action == Action::unmodelled &&
        function != Function::Other) {
      names.emplace(name_of(function));
    }
  }
  for (std::size_t thread = 0; trace.census.functions[index(Function::Other)] && thread < trace.threads.size();
       ++thread) {
    const Sequence& events = trace.threads[thread].events;
    for (Position position = 0; position < events.size(); ++position) {
      if (events.call(position).function == Function::Other) names.insert(trace.texts[events.call(position).text]);
    }
  }
  return {names.begin(), names.end()};
}

template <typename Test>
std::vector<ProcessId> processes_where(const Trace& trace, Test test) {
  std::vector<ProcessId> processes;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    if (test(trace.processes[process].ending)) processes.push_back(as<ProcessId>(process));
  }
  return processes;
}

bool has_error(const Report& report) { return verdict_of(report) == Verdict::fail; }

void note_last_places(const Trace& trace, const std::vector<ProcessId>& stopped, Report& report) {
  std::map<std::pair<bool, std::uint64_t>, std::pair<EventRef, std::vector<ProcessId>>> places;
  for (const ProcessId process : stopped) {
    const ThreadId thread = trace[process].threads.front();
    if (trace[thread].events.empty()) continue;
    const EventRef last = fatal_call(trace, process).value_or(EventRef{thread, trace[thread].events.size() - 1});
    const Call call = trace[last.thread].events.call(last.position);
    auto& place = places[{call.outcome == Outcome::unfinished || call.outcome == Outcome::empty, site_key(call)}];
    place.first = last;
    place.second.push_back(process);
  }
  std::size_t listed = 0;
  for (const auto& [key, place] : places) {
    if (++listed > places_listed_max) break;
    report.notes.push_back(fmt::format("last seen {} {}: {}", key.first ? "in" : "outside MPI, after",
                                       call_at(trace, place.first), describe(trace, place.second)));
  }
}

void doubt_stopped_job(const Machine& machine, Report& report) {
  const Trace& trace = machine.program().trace();
  const auto stopped = processes_where(trace, [](const Ending& ending) { return ending.fate == Fate::stopped; });
  if (stopped.empty()) return;
  note_last_places(trace, stopped, report);
  const auto working =
      processes_where(trace, [](const Ending& ending) { return ending.fate == Fate::stopped && ending.working; });
  Duration quiet = Duration::max();
  for (const ProcessId process : stopped) quiet = std::min(quiet, trace[process].ending.quiet);
  const auto unsure = std::find_if(stopped.begin(), stopped.end(), [&](ProcessId process) {
    const auto call = fatal_call(trace, process);
    const Action action = call ? semantics(trace[*call].call.function).action : Action::local;
    return call && (machine.is_blind(call->thread) || action == Action::accept || action == Action::connect ||
                    action == Action::join);
  });
  if (quiet < std::chrono::seconds(1)) {
    report.doubts.emplace_back("the job was still making progress when its recording ended");
  } else if (!working.empty()) {
    report.doubts.push_back(fmt::format("the job was ended while computing on {}, so it may be slow and not hung",
                                        describe(trace, working)));
  } else if (unsure != stopped.end()) {
    report.doubts.push_back(fmt::format("{} waits in {} for something that was not recorded", who(trace, *unsure),
                                        call_at(trace, *fatal_call(trace, *unsure))));
  } else {
    report.doubts.push_back(fmt::format(
        "the job was ended after {} without progress, too soon to tell a hang from a pause", format_duration(quiet)));
  }
}

void doubt_exit_statuses(const Trace& trace, Report& report) {
  const auto failed =
      processes_where(trace, [](const Ending& ending) { return ending.fate == Fate::exited && ending.code != 0; });
  if (!failed.empty()) {
    report.doubts.push_back(
        fmt::format("{} exited with status {}", describe(trace, failed), trace[failed.front()].ending.code));
  } else if (trace.launcher_status.value_or(0) != 0 && report.doubts.empty()) {
    report.doubts.push_back(fmt::format("the launcher exited with status {}", *trace.launcher_status));
  }
}

void doubt_unexplained_calls(const Machine& machine, Report& report) {
  const Trace& trace = machine.program().trace();
  if (const auto call = machine.first_blind_call()) {
    report.doubts.push_back(fmt::format("{} of {} names a communicator, a request or a peer that is not in the trace",
                                        call_at(trace, *call), who(trace, *call)));
  }
  if (const auto call = machine.first_unmatched_call(); call && trace.gaps.empty()) {
    report.doubts.push_back(fmt::format("{} of {} finished, but the trace holds no call that matches it",
                                        call_at(trace, *call), who(trace, *call)));
  }
}

void add_misfits(const Machine& machine, Report& report, Evidence evidence) {
  for (Finding& finding : graded_mismatches(machine)) add_finding(report, std::move(finding));
  for (const Violation& violation : machine.violations()) {
    if (auto finding = describe_violation(machine, violation)) add_finding(report, std::move(*finding));
  }
  if (!machine.mismatches().empty() || !report.trace.unsupported.empty() || machine.first_blind_call() ||
      machine.fidelity() == Fidelity::guessed)
    return;
  for (Finding& finding : describe_unreceived(machine)) {
    grade(finding, evidence);
    add_finding(report, std::move(finding));
  }
}

bool waits_for_lock(const std::vector<ThreadStatus>& statuses, const BlockedGroup& group) {
  return std::ranges::any_of(group.activity == Activity::gone ? group.waiters : group.culprits, [&](ThreadId thread) {
    const auto& alternatives = statuses[index(thread)].wait.alternatives;
    return !alternatives.empty() && !alternatives.front().empty() && alternatives.front().front().role == Role::lock;
  });
}

// What other processes do once a group has closed cannot open it, unless it waits for any sender.
Fidelity fidelity_of(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group) {
  const Trace& trace = machine.program().trace();
  const auto takes_any = [](const std::vector<Operation>& missing) {
    return std::ranges::count(missing, Rank::any, &Operation::source) > 0;
  };
  Fidelity worst = Fidelity::exact;
  for (const auto* threads : {&group.culprits, &group.waiters}) {
    for (const ThreadId thread : *threads) {
      const bool is_open = trace[trace[thread].process].threads.size() > 1 ||
                           std::ranges::any_of(statuses[index(thread)].wait.alternatives, takes_any);
      worst = std::max(worst, is_open ? machine.fidelity() : machine.fidelity_of(thread));
    }
  }
  return worst;
}

const char* basis_of(Caveat caveat) {
  switch (caveat) {
    case Caveat::poll:
      return "it follows if the program waits here for what it polls; when recorded, the poll succeeded";
    case Caveat::cancel: return "it follows if the cancel fails; the program does not ask whether it did";
    case Caveat::wildcard:
      return "it follows unless the program would take any message or request here, which the trace's format may hide";
    default: return "it follows unless a call that the model lacks takes part in this exchange";
  }
}

void add_partings(const Trace& trace, Report& report) {
  const auto hang = std::ranges::find_if(report.findings, [](const Finding& finding) {
    return finding.kind == Kind::deadlock || finding.kind == Kind::stall || finding.kind == Kind::collective_mismatch;
  });
  if (hang != report.findings.end()) std::ranges::copy(describe_partings(trace), std::back_inserter(hang->notes));
}

}  // namespace

Report start_report(const Trace& trace) {
  Report report{.trace = {trace.processes.size(), trace.census.calls, unsupported_functions(trace), trace.library}};
  report.trace.unfinished = trace.launcher_status.value_or(0) != 0;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    const Ending& ending = trace.processes[process].ending;
    report.trace.unfinished |=
        ending.fate != Fate::exited || ending.code != 0 || has_crashed(trace, as<ProcessId>(process));
  }
  for (std::size_t gap = 0; gap < std::min(trace.gaps.size(), gaps_listed_max); ++gap)
    report.doubts.push_back(trace.gaps[gap].cause);
  if (trace.gaps.size() > gaps_listed_max) {
    report.doubts.push_back(
        fmt::format("the trace has {} like these", format_count(trace.gaps.size() - gaps_listed_max, "more gap")));
  }
  const auto lost = processes_where(trace, [](const Ending& ending) { return ending.fate == Fate::unknown; });
  if (!lost.empty() && trace.gaps.empty())
    report.doubts.push_back("the record of " + describe(trace, lost) + " ends early");
  std::string names;
  for (const std::string& name : report.trace.unsupported) names += (names.empty() ? "" : ", ") + name;
  if (!names.empty()) report.doubts.push_back("the model lacks " + names);
  for (const std::string& blind_spot : trace.blind_spots) report.notes.push_back(blind_spot);
  return report;
}

bool has_holes(const Machine& recorded_run) {
  const Trace& trace = recorded_run.program().trace();
  if (trace.gaps.empty())
    return recorded_run.first_unmatched_call() &&
           processes_where(trace, [](const Ending& ending) { return ending.fate != Fate::exited; }).empty();
  return lacks_calls(trace);
}

void add_finding(Report& report, Finding finding) {
  const auto same = std::find_if(report.findings.begin(), report.findings.end(),
                                 [&](const Finding& old) { return share_cause(old, finding); });
  if (same == report.findings.end()) {
    report.findings.push_back(std::move(finding));
  } else if (is_stronger(finding, *same)) {
    *same = std::move(finding);
  }
}

void explain_recorded(const Machine& machine, Report& report) {
  const Trace& trace = machine.program().trace();
  const bool intact = !has_holes(machine);
  if (intact) add_misfits(machine, report, Evidence::observed);
  const bool ended_well =
      !trace.census.unusual_outcomes && machine.finished() &&
      processes_where(trace, [](const Ending& ending) { return ending.fate != Fate::exited; }).empty();
  bool all_finalized = ended_well;
  for (std::size_t process = 0; all_finalized && process < trace.processes.size(); ++process) {
    all_finalized = finalize_of(trace, as<ProcessId>(process)).has_value();
  }
  if (!all_finalized) {
    const std::vector<ThreadStatus> statuses = recorded_statuses(machine);
    std::vector<BlockedGroup> groups = find_blocked_groups(machine, statuses);
    for (Finding& crash : describe_crashes(machine, statuses, groups, report.findings))
      report.findings.push_back(std::move(crash));
    // Those who wait in or behind a mismatch are in no group. What else stands still may be confused by it.
    std::erase_if(groups, [&](const BlockedGroup& group) {
      return group.activity == Activity::crashed || (!machine.mismatches().empty() && !group.is_deadlock()) ||
             !has_lasted(trace, group);
    });
    const bool has_cause =
        std::ranges::any_of(groups, [](const BlockedGroup& group) { return group.activity != Activity::stalled; });
    for (const BlockedGroup& group : join_alike(machine, groups)) {
      Finding hang = describe_hang(machine, statuses, group);
      // A call whose needs we do not know may well be waiting for the other hang.
      if (!has_cause || hang.blame != Blame::unknown) add_finding(report, std::move(hang));
    }
    add_partings(trace, report);
  }
  doubt_unexplained_calls(machine, report);
  if (has_error(report)) return;
  doubt_stopped_job(machine, report);
  doubt_exit_statuses(trace, report);
  if (!machine.finished() && report.doubts.empty())
    report.doubts.emplace_back("not all of the recorded calls could be replayed");
}

std::vector<Finding> graded_mismatches(const Machine& machine) {
  if (machine.fidelity() == Fidelity::guessed) return {};
  std::vector<Finding> findings = describe_collective_mismatches(machine);
  std::ranges::move(describe_differing_arguments(machine), std::back_inserter(findings));
  for (Finding& finding : findings) {
    if (!machine.matches_as_recorded()) grade(finding, evidence_for(machine.fidelity()));
  }
  return findings;
}

std::vector<Finding> predict_deadlocks(const Machine& machine) {
  std::vector<Finding> findings;
  const std::vector<ThreadStatus> statuses = predicted_statuses(machine);
  for (const BlockedGroup& group : deadlocked_groups(machine, statuses)) {
    const Fidelity fidelity = fidelity_of(machine, statuses, group);
    if (fidelity == Fidelity::guessed) continue;
    Finding& finding = findings.emplace_back(describe_hang(machine, statuses, group));
    finding.basis = "under this model none of these calls can complete";
    grade(finding, evidence_for(fidelity));
    if (group.caveat != Caveat::none) {
      grade(finding, Evidence::possible);
      finding.basis = basis_of(group.caveat);
    } else if (waits_for_lock(statuses, group)) {
      grade(finding, Evidence::possible);
      finding.basis = "it follows if the locks are granted in this order, and nothing outside MPI keeps them from it";
    }
  }
  return findings;
}

void explain_predicted(const Machine& machine, Report& report) {
  const Trace& trace = machine.program().trace();
  add_misfits(machine, report, machine.fidelity() == Fidelity::exact ? Evidence::observed : Evidence::possible);
  doubt_unexplained_calls(machine, report);
  const std::vector<Finding> deadlocks =
      machine.finished() && !trace.census.unusual_outcomes && !machine.program().reacts() ? std::vector<Finding>()
                                                                                          : predict_deadlocks(machine);
  for (const Finding& finding : deadlocks) add_finding(report, finding);
  if (!deadlocks.empty() || has_error(report)) return;
  if (machine.fidelity() == Fidelity::guessed && machine.finished()) {
    report.doubts.emplace_back(
        "a poll or a match comes out otherwise here, and the program is guessed to go on as recorded; "
        "if it waits for that poll instead, it may hang, which check -- LAUNCHER tries");
  }
  std::vector<ProcessId> cut_short;
  bool hindered = false;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    if (!finalize_of(trace, as<ProcessId>(process)) || has_crashed(trace, as<ProcessId>(process)))
      cut_short.push_back(as<ProcessId>(process));
  }
  for (const ThreadStatus& status : machine.finished() ? std::vector<ThreadStatus>() : predicted_statuses(machine)) {
    hindered |= status.activity == Activity::crashed || status.activity == Activity::stalled;
  }
  if (!cut_short.empty()) {
    report.doubts.push_back("the recording ends before " + describe(trace, cut_short) +
                            " had finished, so what follows is unknown");
  } else if (!machine.finished() && !hindered) {
    report.doubts.emplace_back(
        "this run leaves the recorded one where the trace does not show what the program does next");
  }
}

}  // namespace mpirewind
