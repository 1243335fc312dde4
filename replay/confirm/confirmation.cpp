#include "replay/confirm/confirmation.hpp"

#include <algorithm>

#include "replay/faults/injections.hpp"
#include "replay/tasks/check.hpp"

namespace mpirewind {
namespace {

// A step that holds a thread looks like a stall, and a leak is the same in any order.
bool is_programs_failure(const Diagnosis& one) {
  return one.severity == Severity::error && one.kind != Kind::stall && one.kind != Kind::leak;
}

bool is_foretold(const ForcedRunPlan& plan, const Diagnosis& failure) {
  // Whatever goes wrong after a message has crossed, or two threads have met, does so because of it.
  if (plan.kind == Kind::crossed_message || plan.kind == Kind::thread_conflict) return true;
  const auto is_hang = [](Kind kind) {
    return kind == Kind::deadlock || kind == Kind::collective_mismatch || kind == Kind::unreceived_message;
  };
  return (failure.kind == plan.kind || (is_hang(failure.kind) && is_hang(plan.kind))) &&
         std::ranges::any_of(places_at_fault(failure),
                             [&](const std::string& place) { return plan.places.contains(place); });
}

bool has_idle_fault(const ForcedRun& run) {
  return std::ranges::any_of(run.program.trace().injections, [](const Injection& one) { return one.struck.empty(); });
}

std::optional<Unsettled> why_unsettled(const ForcedRunPlan& plan, const ForcedRun& run, bool has_failed) {
  using enum Unsettled::Reason;
  const auto was_taken = [&](std::size_t step) { return run.steps.at(step) == StepResult::taken; };
  if (has_idle_fault(run) && !has_failed) return Unsettled{never_struck};
  if (has_failed && run.status != 0) return Unsettled{failed_otherwise};
  // The program keeps to an order that no trace shows.
  if (plan.may_be_barred && run.status == 0 && std::ranges::count(run.steps, StepResult::late) > 0) return std::nullopt;
  if (plan.decisive_steps.empty()) return Unsettled{cannot_force};
  if (!std::ranges::all_of(plan.decisive_steps, was_taken)) return Unsettled{left_witness};
  if (run.cut_off || !run.status) return Unsettled{run.cut_off ? cut_off : was_ended};
  if (plan.kind == Kind::crossed_message && run.status == 0) return Unsettled{tolerated};
  return run.status == 0 ? std::nullopt : std::optional(Unsettled{exited, *run.status});
}

// A replay knows nothing of the path that a fault leads into, so any failure there settles its witness.
Confirmation judge_struck_run(const ForcedRunPlan& plan, const ForcedRun& run) {
  using enum Unsettled::Reason;
  Assessment assessment = check_recorded_run(run.program);
  const bool is_clean = verdict_of(assessment) == Verdict::pass;
  Confirmation result;
  for (Diagnosis& failure : assessment.diagnoses) {
    const CleanAbort* abort = plan.kind == Kind::crash ? cause_as<CleanAbort>(failure) : nullptr;
    const bool may_go_on = run.cut_off && failure.blame != Blame::fault;
    if (abort == nullptr && (failure.severity != Severity::error || failure.kind == Kind::leak || may_go_on)) continue;
    // The witness of an `error` foretells no failure, and leaves open what the program does.
    if (abort != nullptr && abort->fault != FaultKind::error) failure.severity = Severity::error;
    failure.evidence = Evidence::confirmed;
    failure.recording = run.recording;
    result.failures.push_back(std::move(failure));
  }
  const bool has_struck = was_struck(run.program.trace());
  const bool has_error = std::ranges::count(result.failures, Severity::error, &Diagnosis::severity) > 0;
  result.confirmed = has_struck && (has_error || (is_clean && !result.failures.empty()));
  if (result.confirmed || (is_clean && has_struck && run.status)) return result;
  result.unsettled = !has_struck || has_idle_fault(run) ? Unsettled{never_struck}
                     : run.status                       ? Unsettled{exited, *run.status}
                                                        : Unsettled{run.cut_off ? cut_off : was_ended};
  return result;
}

}  // namespace

Confirmation judge_forced_run(const ForcedRunPlan& plan, const ForcedRun& run) {
  if (plan.tries_faults) return judge_struck_run(plan, run);
  Confirmation result;
  for (Diagnosis& failure : check_recorded_run(run.program).diagnoses) {
    if (!is_programs_failure(failure) || (run.cut_off && failure.kind == Kind::deadlock)) continue;
    failure.evidence = Evidence::confirmed;
    failure.basis = Grounds::forced_run;
    failure.recording = run.recording;
    const bool foretold = is_foretold(plan, failure);
    result.confirmed |= foretold;
    result.failures.insert(foretold ? result.failures.begin() : result.failures.end(), std::move(failure));
  }
  if (!result.confirmed) result.unsettled = why_unsettled(plan, run, !result.failures.empty());
  return result;
}

}  // namespace mpirewind
