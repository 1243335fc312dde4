#include "traces/forks.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

// Two runs of one build agree on offsets, and two builds at best on lines.
bool is_same_call(const Frame& one, const Frame& other) {
  return one.function == other.function && (one.line > 0 ? one.line == other.line : one.offset == other.offset);
}

// A routine without a name is known only by its callers.
bool is_same_activation(Activation one, Activation other) {
  const std::size_t known = std::min(one.size(), other.size());
  if (one[0].function != other[0].function) return false;
  if (one[0].function.empty() && known == 1) return one.size() == other.size();
  return std::ranges::equal(one.subspan(1, known - 1), other.subspan(1, known - 1), is_same_call);
}

}  // namespace

std::optional<std::size_t> depth_in(const Stack& stack, Activation activation) {
  for (std::size_t depth = 0; depth < stack.size() && !activation.empty(); ++depth) {
    if (is_same_activation(Activation(stack).subspan(depth), activation)) return depth;
  }
  return std::nullopt;
}

Activation common_activation(std::span<const Stack* const> stacks) {
  Activation candidate = *stacks.front();
  const auto is_inside = [&](const Stack* stack) { return depth_in(*stack, candidate).has_value(); };
  while (!candidate.empty() && !std::ranges::all_of(stacks, is_inside)) candidate = candidate.subspan(1);
  return candidate;
}

}  // namespace mpirewind
