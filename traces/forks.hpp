// Comparing stacks that hold only their innermost frames, and so need not start at the same depth.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "traces/trace.hpp"

namespace mpirewind {

// A routine as it was called: any frame in it, and then its callers.
using Activation = std::span<const Frame>;

// The depth of the stack's frame in that activation, if it has one.
std::optional<std::size_t> depth_in(const Stack& stack, Activation activation);

// The innermost activation of the first stack that all are in. Empty if there is none.
Activation common_activation(std::span<const Stack* const> stacks);

}  // namespace mpirewind
