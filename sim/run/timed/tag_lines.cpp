#include "sim/run/timed/tag_lines.hpp"

#include <algorithm>

namespace mpirewind {

void TagLines::add(Tag now, Tag later) {
  if (raw(now) >= 0) by_step_[std::int64_t{raw(later)} - raw(now)].insert(raw(now));
}

std::uint64_t TagLines::periods_apart(std::uint64_t margin) const {
  std::int64_t periods = INT64_MAX;
  for (const auto& [fast, chasing] : by_step_) {
    for (const auto& [slow, chased] : by_step_) {
      if (slow >= fast) break;
      const std::int64_t slack = static_cast<std::int64_t>(margin) * std::max(std::abs(fast), std::abs(slow));
      for (const std::int64_t tag : chasing) {
        const auto next = chased.lower_bound(tag - slack);
        if (next != chased.end()) periods = std::min(periods, (*next - tag - slack) / (fast - slow));
      }
    }
  }
  return static_cast<std::uint64_t>(std::max<std::int64_t>(periods, 0));
}

}  // namespace mpirewind
