// The conditions in a program's source that may decide otherwise at another scale than they did in some runs: what
// follows the ranks or the input is compared with a constant or divided by one, or decides a branch whose MPI calls no
// run has made.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "traces/log/code_lines.hpp"

namespace mpirewind {

enum class ScaleAxis : std::uint8_t { ranks, input };

struct ScaleCondition {
  std::uint32_t line = 0;
  ScaleAxis axis = ScaleAxis::ranks;
  // Where the constant is known. Runs beyond `above` have gone both ways, and nothing changes below `from`.
  std::optional<std::uint64_t> above;
  std::uint64_t from = 0;
  std::uint64_t modulus = 0;  // if it takes the rest of that very number: runs with the same rest go the same way
  std::string callee;  // if the value goes into this function, which is not in the text and may hold any condition
  bool is_untraced = false;  // this is a call, and the text does not show how the value comes to it

  friend bool operator==(const ScaleCondition&, const ScaleCondition&) = default;
};

// The lines of the text that one process has in the stacks of its calls, each with the functions that it called.
using LinesRun = std::map<std::uint32_t, std::set<std::string>>;

// Without those that cannot change a call, and those that are seen to have gone both ways. The counts of the calls on
// `growing_lines` are seen to follow the input.
std::vector<ScaleCondition> untried_conditions(std::string_view text, Language language,
                                               const std::set<LinesRun>& processes,
                                               const std::set<std::uint32_t>& growing_lines = {});

}  // namespace mpirewind
