#include "replay/confirm/confirmation.hpp"

#include <algorithm>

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

std::optional<Unsettled> why_unsettled(const ForcedRunPlan& plan, const ForcedRun& run, bool has_failed) {
  using enum Unsettled::Reason;
  const auto was_taken = [&](std::size_t step) { return run.steps.at(step) == StepResult::taken; };
  if (has_failed && run.status != 0) return Unsettled{failed_otherwise};
  // The program keeps to an order that no trace shows.
  if (plan.may_be_barred && run.status == 0 && std::ranges::count(run.steps, StepResult::late) > 0) return std::nullopt;
  if (plan.decisive_steps.empty()) return Unsettled{cannot_force};
  if (!std::ranges::all_of(plan.decisive_steps, was_taken)) return Unsettled{left_witness};
  if (run.cut_off || !run.status) return Unsettled{run.cut_off ? cut_off : was_ended};
  if (plan.kind == Kind::crossed_message && run.status == 0) return Unsettled{tolerated};
  return run.status == 0 ? std::nullopt : std::optional(Unsettled{exited, *run.status});
}

}  // namespace

Confirmation judge_forced_run(const ForcedRunPlan& plan, const ForcedRun& run) {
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
