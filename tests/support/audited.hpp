// Runs check or replay on a text trace, for the tests of resources and arguments.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/reports.hpp"
#include "tools/report/report_json.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind::audited {

inline const std::string on_mpich = "library \"MPICH Version: 4.0.2\"\n";
inline const std::string on_open_mpi = "library \"Open MPI v4.1.4\"\n";
inline const std::string on_intel = "library \"Intel(R) MPI Library 2021.17\"\n";

inline Report checked(const std::string& text, const WhatIf& what_if = {}) {
  return check_report(parse_text_trace(text), {what_if});
}
inline Report replayed(const std::string& text, const WhatIf& what_if = {}) {
  return replay_report(parse_text_trace(text), {what_if});
}

inline std::size_t count_of(const Report& report, Kind kind) {
  return static_cast<std::size_t>(std::ranges::count(report.findings, kind, &Finding::kind));
}

// The report's only finding of this kind.
inline Finding the(Kind kind, const Report& report) {
  if (count_of(report, kind) != 1) throw std::runtime_error("expected one such finding in " + to_json(report));
  return *std::ranges::find(report.findings, kind, &Finding::kind);
}

inline auto has_line_with(const std::string& text) { return testing::Contains(testing::HasSubstr(text)); }

MATCHER(IsClean, "has no finding and passes") {
  *result_listener << to_json(arg);
  return arg.findings.empty() && verdict_of(arg) == Verdict::pass;
}

}  // namespace mpirewind::audited
