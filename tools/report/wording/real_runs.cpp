#include "tools/report/wording/real_runs.hpp"

#include <fmt/format.h>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

std::string words_for(const Trace& trace, const WayOn& way) {
  using enum WayOn::By;
  switch (way.by) {
    case gap: return trace.gaps.front().cause;
    case death: return who(trace, way.process) + " has died, and the launcher or the library may yet act on that";
    case computing: return who(trace, way.process) + " is computing";
    case polling: return who(trace, way.process) + " polls, and its loop may have another way out";
    case being_outside:
      return who(trace, way.process) + " is outside MPI, and may be waiting for a timer, a file or a child";
    case other_thread: return who(trace, way.process) + " may have a thread that has yet to call MPI";
    case call: break;
  }
  return fmt::format("{} of {} may yet return", call_at(trace, way.call), who(trace, way.process));
}

}  // namespace

std::string word(const LiveJudgement& judgement) {
  if (!judgement.hang) return "";
  return word(*judgement.hang).summary +
         (judgement.way_on ? "; but " + words_for(judgement.hang->trace(), *judgement.way_on) : "");
}

Report word(const Confirmation& confirmation, const StoredPlan& stored, const ForcedRun& run) {
  Report report{.trace = summary_of(run.program.trace())};
  if (!confirmation.confirmed && !confirmation.unsettled) {
    report.notes.push_back("refuted: forced along the witness, the real program finished. Foretold was: " +
                           stored.summary);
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
