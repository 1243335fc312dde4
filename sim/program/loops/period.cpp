#include "sim/program/loops/period.hpp"

#include <algorithm>
#include <vector>

namespace mpirewind {

// `alike` is the Z-function of the items read backwards.
std::optional<std::size_t> period_of(std::span<const std::uint64_t> items, std::size_t covered) {
  const std::size_t count = items.size();
  const auto from_end = items.rbegin();
  std::vector<std::size_t> alike(count);
  for (std::size_t period = 1, furthest = 0; 2 * period <= count; ++period) {
    std::size_t& length = alike[period];
    const std::size_t known = furthest + alike[furthest];
    if (period < known) length = std::min(known - period, alike[period - furthest]);
    while (period + length < count && from_end[length] == from_end[period + length]) ++length;
    if (period + length >= std::max(2 * period, covered)) return period;
    if (period + length > known) furthest = period;
  }
  return std::nullopt;
}

}  // namespace mpirewind
