#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace mpirewind {

// The fewest last items that repeat, at least twice, over at least the last `covered` items.
std::optional<std::size_t> period_of(std::span<const std::uint64_t> items, std::size_t covered);

}  // namespace mpirewind
