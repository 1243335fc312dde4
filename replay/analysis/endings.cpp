#include "replay/analysis/endings.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/misfits/misfits.hpp"
#include "replay/witnesses/thresholds.hpp"
#include "sim/mpi/waits.hpp"
#include "traces/census.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

using Why = Doubt::Why;

template <typename Test>
std::vector<ProcessId> processes_where(const Trace& trace, Test test) {
  std::vector<ProcessId> processes;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    if (test(as<ProcessId>(process), trace.processes[process].ending)) processes.push_back(as<ProcessId>(process));
  }
  return processes;
}

void note_last_places(const Trace& trace, const std::vector<ProcessId>& stopped, Assessment& assessment) {
  std::map<std::pair<bool, std::uint64_t>, LastSeen> places;
  for (const ProcessId process : stopped) {
    const ThreadId thread = trace[process].threads.front();
    if (trace[thread].events.empty()) continue;
    const EventRef last = fatal_call(trace, process).value_or(EventRef{thread, trace[thread].events.size() - 1});
    const Call call = trace.call(last);
    const bool inside = call.outcome == Outcome::unfinished || call.outcome == Outcome::empty;
    LastSeen& place = places[{inside, site_key(call)}];
    place.call = last;
    place.inside = inside;
    place.processes.push_back(process);
  }
  for (auto& [key, place] : places) assessment.notes.emplace_back(std::move(place));
}

void doubt_stopped_job(const Machine& machine, Assessment& assessment) {
  const Trace& trace = machine.program().trace();
  const auto stopped =
      processes_where(trace, [](ProcessId, const Ending& ending) { return ending.fate == Fate::stopped; });
  if (stopped.empty()) return;
  note_last_places(trace, stopped, assessment);
  const auto working = processes_where(
      trace, [](ProcessId, const Ending& ending) { return ending.fate == Fate::stopped && ending.working; });
  Duration quiet = Duration::max();
  for (const ProcessId process : stopped) quiet = std::min(quiet, trace[process].ending.quiet);
  const auto unsure = std::ranges::find_if(stopped, [&](ProcessId process) {
    const auto call = fatal_call(trace, process);
    const Action action = call ? semantics(trace.call(*call).function).action : Action::local;
    return call && (machine[call->thread].blind || action == Action::accept || action == Action::connect ||
                    action == Action::join);
  });
  if (quiet < std::chrono::seconds(1)) {
    assessment.doubt(Why::still_progressing);
  } else if (!working.empty()) {
    assessment.doubt(Why::still_computing, working);
  } else if (unsure != stopped.end()) {
    assessment.doubt(Why::waits_for_unrecorded, {}, fatal_call(trace, *unsure).value());
  } else {
    assessment.doubt(Why::ended_too_soon).quiet = quiet;
  }
}

void doubt_ending(const Machine& machine, Assessment& assessment) {
  const Trace& trace = machine.program().trace();
  doubt_stopped_job(machine, assessment);
  const auto failed = processes_where(
      trace, [](ProcessId, const Ending& ending) { return ending.fate == Fate::exited && ending.code != 0; });
  if (!failed.empty()) assessment.doubt(Why::exit_status, failed);
  if (assessment.doubts.empty() && trace.launcher_status.value_or(0) != 0) assessment.doubt(Why::launcher_status);
  if (assessment.doubts.empty() && !machine.finished()) assessment.doubt(Why::not_all_replayed);
}

void doubt_unexplained_calls(const Machine& machine, Assessment& assessment) {
  if (const auto call = machine.anomalies().first_blind_call()) assessment.doubt(Why::unknown_object, {}, *call);
  if (const auto call = machine.anomalies().first_unmatched_call(); call && machine.program().trace().gaps.empty())
    assessment.doubt(Why::unmatched_call, {}, *call);
}

void add_all(Assessment& assessment, std::vector<Diagnosis> diagnoses) {
  std::ranges::move(diagnoses, std::back_inserter(assessment.diagnoses));
}

void add_misfits(const Machine& machine, Assessment& assessment) {
  add_all(assessment, collective_mismatches(machine));
  for (const Violation& violation : machine.anomalies().violations()) {
    if (auto misfit = message_misfit(machine, violation)) assessment.add(*std::move(misfit));
  }
  if (auto crossed = crossed_message(machine)) assessment.add(*std::move(crossed));
  add_all(assessment, unreceived_messages(machine));
}

// Such a request is there to be completed by a thread that may have made no call yet.
bool awaits_unseen_thread(const Machine& machine, ThreadId thread) {
  const Trace& trace = machine.program().trace();
  const Process& process = trace[trace[thread].process];
  const auto is_generalised = [&](const Operation& one) {
    return semantics(trace.call(one.origin).function).action == Action::generalised;
  };
  return !process.ending.all_threads_in_mpi && may_have_other_callers(trace, process) &&
         std::ranges::any_of(wait_of(machine, thread).alternatives,
                             [&](const auto& missing) { return std::ranges::any_of(missing, is_generalised); });
}

void add_observed_failures(RecordedRun& recorded, const Setup& setup, Assessment& assessment) {
  const Machine& machine = recorded.machine();
  const bool calls_in_order = knows_every_call(machine) && verdict_of(assessment) != Verdict::fail;
  add_all(assessment, crashes(machine, recorded.statuses(), recorded.blocked_groups(), calls_in_order));
  // Those who wait in or behind a mismatch are in no group. What else stands still may be confused by it.
  std::vector<BlockedGroup> groups = recorded.blocked_groups();
  std::erase_if(groups, [&](const BlockedGroup& group) {
    return group.activity == Activity::crashed || (!machine.anomalies().mismatches().empty() && !group.is_deadlock()) ||
           !has_lasted(machine.program().trace(), group);
  });
  for (const BlockedGroup& group : join_alike(machine, groups)) {
    Diagnosis hang = diagnose_hang(machine, recorded.statuses(), group);
    if (hang.kind == Kind::deadlock) add_thresholds(machine, setup, hang);
    if (hang.kind == Kind::stall && may_be_in_counted_loop(machine.program().trace()))
      hang.make_possible(Grounds::unknown_loop);
    if (hang.kind == Kind::deadlock &&
        calls_any(hang.trace(), [](const Semantics& one) { return one.action == Action::generalised; }) &&
        std::ranges::any_of(group.blocked(), [&](ThreadId thread) { return awaits_unseen_thread(machine, thread); }))
      hang.make_possible(Grounds::unseen_thread);
    assessment.add(std::move(hang));
  }
  const auto first = std::ranges::find_if(assessment.diagnoses, [](const Diagnosis& one) {
    return one.kind == Kind::deadlock || one.kind == Kind::stall || one.kind == Kind::collective_mismatch;
  });
  if (first != assessment.diagnoses.end()) first->remarks.emplace_back(WhereRanksParted{});
}

}  // namespace

Assessment start_assessment(const Program& program) {
  const Trace& trace = program.trace();
  Assessment assessment{program};
  const auto lost =
      processes_where(trace, [](ProcessId, const Ending& ending) { return ending.fate == Fate::unknown; });
  if (!trace.gaps.empty() || !lost.empty())
    assessment.doubt(trace.gaps.empty() ? Why::record_ends_early : Why::gaps, lost);
  if (has_unmodelled_calls(trace)) assessment.doubt(Why::unmodelled_calls);
  for (std::size_t number = 0; number < trace.injections.size(); ++number) {
    if (trace.injections[number].struck.empty()) assessment.doubt(Why::fault_never_struck).count = number;
  }
  return assessment;
}

void diagnose_recorded_ending(RecordedRun& recorded, const Setup& setup, Assessment& assessment) {
  const Machine& machine = recorded.machine();
  const Trace& trace = machine.program().trace();
  if (!recorded.has_holes()) add_misfits(machine, assessment);
  const auto ended_badly = [&](ProcessId process, const Ending& ending) {
    return ending.fate != Fate::exited || !finalize_of(trace, process);
  };
  if (trace.census.unusual_outcomes || !machine.finished() || !processes_where(trace, ended_badly).empty())
    add_observed_failures(recorded, setup, assessment);
  doubt_unexplained_calls(machine, assessment);
  doubt_ending(machine, assessment);
}

// A replay says for itself how its run ended.
void diagnose_recorded_run(AnalysisInput& input, Assessment& assessment) {
  if (!assessment.replay) diagnose_recorded_ending(input.recorded, input.setup, assessment);
}

void diagnose_unfinished_run(const Machine& machine, Assessment& assessment) {
  assessment.doubt(Why::replay_interrupted);
  if (machine.fidelity() == Fidelity::exact && !lacks_calls(machine.program().trace()))
    add_misfits(machine, assessment);
}

void diagnose_predicted_ending(const Machine& machine, Assessment& assessment) {
  const Trace& trace = machine.program().trace();
  add_misfits(machine, assessment);
  for (Diagnosis& misfit : assessment.diagnoses) {
    if (misfit.kind == Kind::unreceived_message && machine.fidelity() != Fidelity::exact)
      misfit.grade(machine.fidelity());
  }
  doubt_unexplained_calls(machine, assessment);
  const bool may_hang = !machine.finished() || trace.census.unusual_outcomes || machine.program().reacts();
  const std::vector<Diagnosis> deadlocks = may_hang ? predicted_deadlocks(machine) : std::vector<Diagnosis>();
  add_all(assessment, deadlocks);
  if (!deadlocks.empty() || machine.anomalies().crossing() || verdict_of(assessment) == Verdict::fail) return;
  if (machine.fidelity() == Fidelity::guessed && machine.finished()) assessment.doubt(Why::guessed_continuation);
  const auto cut_short = processes_where(trace, [&](ProcessId process, const Ending& /*ending*/) {
    return !finalize_of(trace, process) || has_crashed(trace, process);
  });
  const auto is_struck = [](const ThreadStatus& status) {
    return status.activity == Activity::crashed || status.activity == Activity::stalled;
  };
  if (!cut_short.empty()) {
    assessment.doubt(Why::recording_ends, cut_short);
  } else if (!machine.finished() && std::ranges::none_of(predicted_statuses(machine), is_struck)) {
    assessment.doubt(Why::unknown_continuation);
  }
}

}  // namespace mpirewind
