// How findings and runs are classed, and the names by which files spell each class.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "traces/units.hpp"

namespace mpirewind {

enum class Kind : std::uint8_t {
  deadlock,
  stall,
  crash,
  collective_mismatch,
  type_mismatch,
  truncation,
  unreceived_message,
  invalid_argument,
  leak,
  exhaustion,
  library_defect,
  epoch_error,
  call_order,
  thread_conflict,
  crossed_message,
  buffer_conflict,
};
enum class Severity : std::uint8_t { warning, error };
enum class Evidence : std::uint8_t { observed, predicted, possible, confirmed };
enum class Blame : std::uint8_t { application, library, fault, unknown, dependency };

enum class Verdict : std::uint8_t { pass, fail, inconclusive };

// What injected faults make of the job.
enum class Course : std::uint8_t { finishes, hangs, aborts, unknown };

// Fail if there is an error; otherwise inconclusive if there is a doubt or a `possible` finding.
constexpr Verdict verdict_of(const auto& findings, bool has_doubts) {
  if (std::ranges::any_of(findings, [](const auto& one) { return one.severity == Severity::error; }))
    return Verdict::fail;
  const bool unsettled =
      std::ranges::any_of(findings, [](const auto& one) { return one.evidence == Evidence::possible; });
  return unsettled || has_doubts ? Verdict::inconclusive : Verdict::pass;
}

// Observing and confirming are equally good proofs.
constexpr int strength_of(Evidence evidence) {
  return evidence == Evidence::possible ? 0 : evidence == Evidence::predicted ? 1 : 2;
}

constexpr auto names_of_all(Kind /*any*/) {
  return std::to_array<std::string_view>({"deadlock", "stall", "crash", "collective-mismatch", "type-mismatch",
                                          "truncation", "unreceived-message", "invalid-argument", "leak", "exhaustion",
                                          "library-defect", "epoch-error", "call-order", "thread-conflict",
                                          "crossed-message", "buffer-conflict"});
}
constexpr auto names_of_all(Severity /*any*/) { return std::to_array<std::string_view>({"warning", "error"}); }
constexpr auto names_of_all(Evidence /*any*/) {
  return std::to_array<std::string_view>({"observed", "predicted", "possible", "confirmed"});
}
constexpr auto names_of_all(Blame /*any*/) {
  return std::to_array<std::string_view>({"application", "library", "fault", "unknown", "dependency"});
}
constexpr auto names_of_all(Course /*any*/) {
  return std::to_array<std::string_view>({"finishes", "hangs", "aborts", "unknown"});
}
constexpr auto names_of_all(Verdict /*any*/) {
  return std::to_array<std::string_view>({"pass", "fail", "inconclusive"});
}

template <typename Enum>
concept ReportWord = requires(Enum value) {
  names_of_all(value);
};

template <ReportWord Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of_all(value).at(index(value));
}

template <ReportWord Enum>
constexpr std::optional<Enum> find_named(std::string_view name) {
  constexpr auto names = names_of_all(Enum{});
  for (std::size_t position = 0; position < names.size(); ++position) {
    if (names[position] == name) return as<Enum>(position);
  }
  return std::nullopt;
}

// The same for all findings of one cause, whichever ranks and schedules show it.
inline std::string cause_key(Kind kind, const std::set<std::string>& places) {
  std::string cause(name_of(kind));
  for (const std::string& place : places) cause += " " + place;
  return cause;
}

}  // namespace mpirewind
