#include "replay/tasks/liveness.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/endings.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/diagnosis/resolve.hpp"
#include "replay/faults/injections.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// What a process that looks stuck could still do by itself, whatever the others wait for.
std::optional<WayOn> way_on_of(const Trace& trace, ProcessId id) {
  const Process& process = trace[id];
  if (has_crashed(trace, id)) return WayOn{WayOn::By::death, id};
  if (process.ending.fate == Fate::exited) return std::nullopt;
  if (process.ending.working) return WayOn{WayOn::By::computing, id};
  bool blocked = false;
  for (const ThreadId thread : process.threads) {
    const Sequence& events = trace[thread].events;
    if (events.empty()) continue;
    const Call& last = events.call(events.size() - 1);
    if (last.outcome != Outcome::unfinished && last.outcome != Outcome::empty) continue;
    if (last.outcome == Outcome::empty || semantics(last.function).form == Form::poll)
      return WayOn{WayOn::By::polling, id};
    blocked = true;
  }
  if (!blocked) return WayOn{WayOn::By::being_outside, id};
  if (may_have_other_callers(trace, process) && !process.ending.all_threads_in_mpi && !finalize_of(trace, id))
    return WayOn{WayOn::By::other_thread, id};
  return std::nullopt;
}

bool is_in_call(const Program& program, ThreadId thread) {
  const std::optional<EventRef> last = last_event(program.trace(), thread);
  return last && program.call(*last).outcome == Outcome::unfinished;
}

// The machine does not go past a mismatch, so it only knows about the calls that are still inside one. Members that
// differ in nothing but their reduction exchange the same messages, and so do not wait for that reason.
bool is_caught_in_mismatch(const Machine& machine) {
  return std::ranges::any_of(machine.anomalies().mismatches(), [&](const Mismatch& mismatch) {
    return mismatch.about != Disagreement::reduction &&
           std::ranges::any_of(machine[mismatch.collective].participants, [&](const Participant& participant) {
             const auto latest = participant.entered() ? latest_call(machine, participant.event.thread) : std::nullopt;
             return latest && machine.program().call(*latest).outcome == Outcome::unfinished;
           });
  });
}

// Whether some call that is under way might still return.
std::optional<WayOn> objection_from_calls(RecordedRun& recorded) {
  const Machine& machine = recorded.machine();
  const Program& program = machine.program();

  std::vector<bool> held(machine.thread_count());
  for (const BlockedGroup& group : recorded.blocked_groups()) {
    if (!group.is_deadlock() && !is_paused_for_good(program.trace(), program.process_of(group.culprits.front())))
      continue;
    for (const ThreadId thread : group.all()) held[index(thread)] = true;
  }
  const bool mismatched = is_caught_in_mismatch(machine);
  for (std::size_t number = 0; number < held.size(); ++number) {
    const auto thread = as<ThreadId>(number);
    if (!is_in_call(program, thread) || finalize_of(program.trace(), program.process_of(thread))) continue;
    // A library that is copying a large message into its own buffer looks no different from one that waits.
    const Duration quiet = program.trace()[program.process_of(thread)].ending.quiet;
    const bool lasts = machine.relaxations(thread).empty() || quiet >= time_to_move(machine, thread);
    if (held[number] ? lasts : mismatched && has_stood_still(machine, thread)) continue;
    return WayOn{WayOn::By::call, program.process_of(thread), {thread, program.length(thread) - 1}};
  }
  return std::nullopt;
}

std::optional<WayOn> objection_to_ending(const Trace& trace, RecordedRun& recorded) {
  if (!trace.gaps.empty()) return WayOn{};
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    if (std::optional<WayOn> objection = way_on_of(trace, as<ProcessId>(process))) return objection;
  }
  return objection_from_calls(recorded);
}

}  // namespace

LiveJudgement judge_live(const Program& live) {
  RecordedRun recorded(live);
  if (recorded.blocked_groups().empty() && recorded.machine().anomalies().mismatches().empty()) return {};
  Assessment assessment{live};
  diagnose_recorded_ending(recorded, load_setup(live.trace(), {}, DefaultLibrary::portable), assessment);
  resolve(assessment);
  account_for_injections(assessment);
  // The hang comes last, unless a mistake is reported in its place.
  const auto hang = std::ranges::find(assessment.diagnoses.rbegin(), assessment.diagnoses.rend(), Severity::error,
                                      &Diagnosis::severity);
  if (hang == assessment.diagnoses.rend()) return {};
  const std::optional<WayOn> objection = objection_to_ending(live.trace(), recorded);
  return {objection ? Liveness::looks_hung : Liveness::hung, std::move(*hang), objection};
}

// While a job runs, any way on keeps a hang from being an error.
void doubt_hangs_of_running_job(AnalysisInput& input, Assessment& assessment) {
  const Trace& trace = input.trace();
  if (!trace.running) return;
  for (Diagnosis& hang : assessment.diagnoses) {
    if (hang.kind == Kind::stall && hang.evidence == Evidence::observed) hang.make_possible(Grounds::still_running);
    for (const InvolvedCall& call : hang.calls) {
      if (hang.kind != Kind::deadlock || hang.evidence != Evidence::observed) break;
      if (call.victim || finalize_of(trace, call.process)) continue;
      if (const auto way = way_on_of(trace, call.process)) hang.make_possible(*way);
    }
  }
}

}  // namespace mpirewind
