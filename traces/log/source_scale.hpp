// The conditions in a source file that may decide otherwise at another scale than they did in some runs: a comparison
// of what follows the ranks or the input with a constant, and a branch on those whose MPI calls no run has made.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

namespace mpirewind {

enum class ScaleAxis : std::uint8_t { ranks, input };

struct ScaleCondition {
  std::uint32_t line = 0;
  ScaleAxis axis = ScaleAxis::ranks;
  // If it compares that very number: the greatest value that cannot have shown both outcomes.
  std::optional<std::uint64_t> bound;

  friend bool operator==(const ScaleCondition&, const ScaleCondition&) = default;
};

// The lines of the file that one process has in the stacks of its calls.
using LinesRun = std::set<std::uint32_t>;

// Without those that cannot change a call, and those that are seen to have gone both ways.
std::vector<ScaleCondition> untried_conditions(std::string_view text, const std::filesystem::path& file,
                                               const std::set<LinesRun>& processes);

}  // namespace mpirewind
