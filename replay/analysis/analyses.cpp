#include "replay/analysis/analyses.hpp"

#include "models/limits.hpp"
#include "replay/diagnosis/resolve.hpp"
#include "traces/provenance.hpp"

namespace mpirewind {

AnalysisInput::AnalysisInput(const Program& recording, const Setup& its_setup, const Request& its_request,
                             Purpose its_purpose)
    : program(recording),
      setup(its_setup),
      request(its_request),
      purpose(its_purpose),
      library(with_limits(setup.concrete(), recording.trace(), setup.what_if)) {}

const Forecast& AnalysisInput::forecast() {
  if (!forecast_) forecast_.emplace(program, setup, library);
  return *forecast_;
}

const Forecast& AnalysisInput::recorded_forecast() {
  if (was_recorded_on(library, setup)) return forecast();
  if (!recorded_forecast_)
    recorded_forecast_.emplace(program, setup, with_limits(setup.recorded, trace(), setup.what_if));
  return *recorded_forecast_;
}

void analyse(AnalysisInput& input, Assessment& assessment) {
  std::vector<std::pair<Analysis, std::unique_ptr<Watch>>> wanted;
  for (const Analysis& analysis : analyses) {
    if (input.purpose >= analysis.from)
      wanted.emplace_back(analysis, analysis.watch != nullptr ? analysis.watch(input) : nullptr);
  }
  for (const bool resolved : {false, true}) {
    if (resolved) resolve(assessment);
    for (const auto& [analysis, watch] : wanted) {
      if (analysis.after_resolve != resolved) continue;
      if (watch) watch->diagnose(input, assessment);
      if (analysis.diagnose != nullptr) analysis.diagnose(input, assessment);
      if (!resolved && input.request.search.is_abandoned && input.request.search.is_abandoned()) break;
    }
  }
  if (!is_extrapolated(input.trace())) return;
  for (Diagnosis& one : assessment.diagnoses) {
    if (one.evidence == Evidence::observed) one.evidence = Evidence::predicted;
    // Where some laws are missing, the others could not be held against each other.
    if (!input.trace().gaps.empty() && one.severity == Severity::error) one.make_possible(one.basis);
  }
}

}  // namespace mpirewind
