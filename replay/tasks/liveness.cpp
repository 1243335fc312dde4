#include "replay/tasks/liveness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "replay/analysis/endings.hpp"
#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/diagnosis/resolve.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

using Objection = std::optional<WayOn>;

bool is_in_call(const Program& program, ThreadId thread) {
  const Position length = program.length(thread);
  return length > 0 && program.call({thread, length - 1}).outcome == Outcome::unfinished;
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
Objection objection_from_calls(RecordedRun& recorded) {
  const Machine& machine = recorded.machine();
  const Program& program = machine.program();

  std::vector<bool> held(machine.thread_count());
  for (const BlockedGroup& group : recorded.blocked_groups()) {
    if (!group.is_deadlock()) continue;
    for (const auto* threads : {&group.culprits, &group.waiters, &group.victims}) {
      for (const ThreadId thread : *threads) held[index(thread)] = true;
    }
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

Objection objection_to_ending(const Trace& trace, RecordedRun& recorded) {
  if (!trace.gaps.empty()) return WayOn{};
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    if (Objection objection = way_on_of(trace, as<ProcessId>(process))) return objection;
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
  // The hang comes last, unless a mistake is reported in its place.
  const auto hang = std::ranges::find(assessment.diagnoses.rbegin(), assessment.diagnoses.rend(), Severity::error,
                                      &Diagnosis::severity);
  if (hang == assessment.diagnoses.rend()) return {};
  const Objection objection = objection_to_ending(live.trace(), recorded);
  return {objection ? Liveness::looks_hung : Liveness::hung, std::move(*hang), objection};
}

}  // namespace mpirewind
