#include "replay/report.hpp"

#include <algorithm>

namespace mpirewind {

Verdict verdict_of(const Report& report) {
  const auto any_finding = [&](auto predicate) { return std::ranges::any_of(report.findings, predicate); };
  if (any_finding([](const Finding& finding) { return finding.severity == Severity::error; })) return Verdict::fail;
  const bool unsettled = any_finding([](const Finding& finding) { return finding.evidence == Evidence::possible; });
  return unsettled || !report.doubts.empty() ? Verdict::inconclusive : Verdict::pass;
}

}  // namespace mpirewind
