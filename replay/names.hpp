// The words by which reports and suppression files name the values of a finding.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "replay/report.hpp"

namespace mpirewind {

constexpr auto names_of_all(Kind /*any*/) {
  return std::to_array<std::string_view>({"deadlock", "stall", "crash", "collective-mismatch", "type-mismatch",
                                          "truncation", "unreceived-message", "invalid-argument", "leak", "exhaustion",
                                          "library-defect", "epoch-error", "call-order", "thread-conflict"});
}
constexpr auto names_of_all(Severity /*any*/) { return std::to_array<std::string_view>({"warning", "error"}); }
constexpr auto names_of_all(Evidence /*any*/) {
  return std::to_array<std::string_view>({"observed", "predicted", "possible", "confirmed"});
}
constexpr auto names_of_all(Blame /*any*/) {
  return std::to_array<std::string_view>({"application", "library", "fault", "unknown"});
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

}  // namespace mpirewind
