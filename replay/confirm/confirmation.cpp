#include "replay/confirm/confirmation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "replay/analysis/explain.hpp"
#include "replay/tasks/check.hpp"

namespace mpirewind {
namespace {

// A step that holds a thread looks like a stall, and a leak is the same in any order.
bool is_programs_failure(const Finding& finding) {
  return finding.severity == Severity::error && finding.kind != Kind::stall && finding.kind != Kind::leak;
}

bool is_foretold(const ForcedRunPlan& forecast, const Finding& failure) {
  const auto is_hang = [](Kind kind) { return kind == Kind::deadlock || kind == Kind::collective_mismatch; };
  const std::set<std::string> places = places_at_fault(failure);
  return (failure.kind == forecast.kind || (is_hang(failure.kind) && is_hang(forecast.kind))) &&
         std::any_of(places.begin(), places.end(), [&](const auto& place) { return forecast.places.contains(place); });
}

std::string why_unsettled(const ForcedRunPlan& forecast, const ForcedRun& run, bool failed_otherwise) {
  if (failed_otherwise) return "it failed in another way first";
  if (forecast.decisive_steps.empty()) return "the library cannot be made to wait there";
  const auto was_taken = [&](std::size_t step) { return run.steps.at(step) == StepResult::taken; };
  if (!std::all_of(forecast.decisive_steps.begin(), forecast.decisive_steps.end(), was_taken))
    return "it left the witness before the point of interest";
  if (run.cut_off) return "it was cut off with no proof of a hang; --hang-timeout says how long a silence is one";
  if (!run.status) return "it was ended before it either hung or finished";
  return *run.status == 0 ? "" : fmt::format("it exited with status {}", *run.status);
}

}  // namespace

ForcedRunJudgement hear(const ForcedRunPlan& forecast, const ForcedRun& run) {
  ForcedRunJudgement hearing;
  for (Finding& finding : check_recorded_run(run.trace).findings) {
    if (!is_programs_failure(finding) || (run.cut_off && finding.kind == Kind::deadlock)) continue;
    finding.evidence = Evidence::confirmed;
    finding.basis = finding.kind == Kind::deadlock ? "the real program hung here, forced only in ways that MPI allows"
                                                   : "the real program did this, forced only in ways that MPI allows";
    finding.story = forecast.story;
    finding.recording = run.recording;
    const bool foretold = is_foretold(forecast, finding);
    if (foretold) hearing.ruling = Confirmation::confirmed;
    hearing.failures.insert(foretold ? hearing.failures.begin() : hearing.failures.end(), std::move(finding));
  }
  if (hearing.ruling == Confirmation::confirmed) return hearing;
  hearing.reason = why_unsettled(forecast, run, !hearing.failures.empty() && run.status != 0);
  if (hearing.reason.empty()) hearing.ruling = Confirmation::refuted;
  return hearing;
}

Report confirmation_report(const ForcedRunPlan& forecast, const ForcedRun& run) {
  ForcedRunJudgement hearing = hear(forecast, run);
  Report report{.trace = start_report(run.trace).trace};
  if (hearing.ruling == Confirmation::refuted) {
    report.notes.push_back("refuted: forced along the witness, the real program finished. Foretold was: " +
                           forecast.summary);
    return report;
  }
  report.findings = std::move(hearing.failures);
  if (hearing.ruling == Confirmation::unsettled)
    report.doubts.push_back("the real program neither confirms nor refutes the witness, since " + hearing.reason);
  return report;
}

}  // namespace mpirewind
