// The names that the files of a recording have.
#pragma once

#include <string_view>

#include "traces/log/format.hpp"
#include "traces/log/plan.hpp"

namespace mpirewind {

inline constexpr const char* lines_file = "lines";
inline constexpr const char* plan_file = "plan";
inline constexpr std::string_view notes_extension = ".notes";

// An empty file whose name is this and the run's id claims a folder.
inline constexpr std::string_view claim_prefix = "run-";
// The id of a run that was recorded from inside its launcher is this and a number. Any other is 16 hexadecimal digits.
inline constexpr std::string_view inside_launcher_prefix = "launch-";

constexpr bool is_claim_name(std::string_view name) {
  if (!name.starts_with(claim_prefix)) return false;
  std::string_view id = name.substr(claim_prefix.size());
  const bool inside = id.starts_with(inside_launcher_prefix);
  if (inside) id.remove_prefix(inside_launcher_prefix.size());
  return (inside || id.size() == 16) && id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Whether a file of this name, in a recording's folder, is taken to be part of the recording.
constexpr bool is_recording_file_name(std::string_view name) {
  return name == lines_file || name == plan_file || name == step_results_file || is_claim_name(name) ||
         name.ends_with(log_extension) || name.ends_with(notes_extension);
}

}  // namespace mpirewind
