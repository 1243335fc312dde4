#include "tools/report/wording/real_runs.hpp"

#include <fmt/format.h>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
std::string word(const LiveJudgement& judgement) {
  if (!judgement.hang) return "";
  return word(*judgement.hang).summary +
         (judgement.way_on ? "; but " + describe(judgement.hang->trace(), *judgement.way_on) : "");
}

Report word(const Confirmation& confirmation, const StoredPlan& stored, const ForcedRun& run) {
  Report report{.trace = summary_of(run.program.trace())};
  if (!confirmation.confirmed && !confirmation.unsettled) {
    report.notes.push_back(fmt::format("refuted: {}. Foretold was: {}",
                                       stored.plan.tries_faults
                                           ? "struck by the witness's faults, the real program ended in good order"
                                           : "forced along the witness, the real program finished",
                                       stored.summary));
    return report;
  }
  for (const Diagnosis& failure : confirmation.failures) {
    Finding& finding = report.findings.emplace_back(word(failure));
    finding.story = stored.story;
    finding.recording.clear();
  }
  if (confirmation.unsettled)
    report.doubts.push_back("the real program neither confirms nor refutes the witness, since " +
                            word(*confirmation.unsettled));
  return report;
}

}  // namespace mpirewind
