#include "tools/report/wording/sweep.hpp"

#include <fmt/format.h>

#include <map>
#include <tuple>
#include <utility>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

bool is_scaled(Axis axis) { return axis == Axis::size || axis == Axis::scale; }

std::string label_of(Axis axis, const SweptValue& value) {
  if (axis == Axis::library || axis == Axis::fabric) return value.name;
  if (axis == Axis::scale) return fmt::format("{:.6g} ({})", value.scale, format_bytes({value.number}));
  return axis == Axis::size || axis == Axis::eager_limit ? format_bytes({value.number}) : format_count(value.number);
}

std::string option_of(Axis axis, const SweptValue& value) {
  if (is_scaled(axis)) return fmt::format("--scale-messages {}", value.scale);
  return fmt::format("--{} {}", axis_names[index(axis)],
                     axis == Axis::library || axis == Axis::fabric ? value.name : std::to_string(value.number));
}

std::string outcome_of(const Report& report) {
  if (!report.findings.empty())
    return fmt::format("{}: {}", name_of(report.findings.front().kind), report.findings.front().summary);
  if (!report.doubts.empty()) return report.doubts.front();
  const Duration late_by = report.replay.value().late_by.value_or(Duration{});
  return late_by > Duration{} ? "late by " + format_duration(late_by) : "";
}

// The message that fails need not be the largest.
std::string failing_message(const SweptValue& value) {
  for (const Diagnosis& diagnosis : value.assessment.diagnoses) {
    for (const InvolvedCall& call : diagnosis.calls) {
      if (call.victim || !exists(call.event)) continue;
      const Bytes sent = diagnosis.program.with_scale(value.scale).size(diagnosis.program.call(call.event).send);
      if (sent > Bytes{})
        return fmt::format(", where {} sends {}", call_at(diagnosis.trace(), call.event), format_bytes(sent));
    }
  }
  return "";
}

}  // namespace

Sweep word(const SweepResult& result) {
  Sweep sweep{std::string(axis_names[index(result.axis)])};
  std::map<Duration, std::pair<std::string, TimeTable>> finished;
  for (const SweptValue& value : result.values) {
    const Report report = word(value.assessment);
    const Verdict verdict = verdict_of(report);
    const std::string label = label_of(result.axis, value);
    if (value.turns) {
      const Verdict below = sweep.points.back().verdict;
      sweep.boundaries.push_back(
          {value.number, below, verdict,
           fmt::format("the verdict turns from {} to {} at {} {}{}", name_of(below), name_of(verdict), sweep.varied,
                       label, is_scaled(result.axis) ? failing_message(value) : "")});
    }
    sweep.points.push_back(
        {label, verdict, report.replay.value().simulated, outcome_of(report), option_of(result.axis, value)});
    if (!report.simulated_time.empty())
      finished.try_emplace(sweep.points.back().simulated, label, report.simulated_time);
  }
  if (finished.size() < 2) return sweep;
  const auto& [fastest, slowest] = std::tie(finished.begin()->second, finished.rbegin()->second);
  sweep.fastest = fastest.first;
  sweep.slowest = slowest.first;
  sweep.changes = changes_between(fastest.second, slowest.second);
  return sweep;
}

std::vector<WordedTable> word_changes(const Sweep& sweep, std::size_t rows_max) {
  if (sweep.changes.empty()) return {};
  return {word_changes(fmt::format("from {} to {}", sweep.fastest, sweep.slowest), sweep.changes, rows_max)};
}

}  // namespace mpirewind
