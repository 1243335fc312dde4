// Shorthand for tests that check a text trace.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>
#include <vector>

#include "replay/diagnosis/kinds.hpp"
#include "tests/support/reports.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {

inline Report check_text(std::string_view text, Request request = {}) {
  request.search.budget = request.search.budget.value_or(300'000);
  return check_report(parse_text_trace(text), request);
}

// Such as "deadlock predicted 0,1", for each finding.
inline std::vector<std::string> outline(const Report& report) {
  std::vector<std::string> lines;
  for (const Finding& finding : report.findings) {
    std::string line = std::string(name_of(finding.kind)) + " " + std::string(name_of(finding.evidence));
    for (const std::string& culprit : finding.culprits)
      line += (&culprit == finding.culprits.data() ? " " : ",") + culprit;
    lines.push_back(line);
  }
  return lines;
}

inline std::vector<std::string> outline_of(std::string_view text, const Request& request = {}) {
  return outline(check_text(text, request));
}

inline testing::AssertionResult passes(const Report& report) {
  if (verdict_of(report) == Verdict::pass && report.findings.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(outline(report))
                                     << testing::PrintToString(report.doubts);
}

inline testing::AssertionResult is_inconclusive_without_findings(const Report& report) {
  if (verdict_of(report) == Verdict::inconclusive && report.findings.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << name_of(verdict_of(report)) << testing::PrintToString(outline(report));
}

}  // namespace mpirewind
