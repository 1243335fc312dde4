#include "replay/analysis/resources/trend.hpp"

#include <algorithm>

namespace mpirewind {

bool Trend::heeds(CycleRange steady, std::size_t cycle) {
  return cycle < steady.end &&
         (steady.end - 1 - cycle) / steady.size() < std::min(periods_compared, steady.end / steady.size());
}

void Trend::note(std::size_t cycle, std::int64_t amount, EventRef event) {
  if (!heeds(steady_, cycle)) return;
  std::optional<std::int64_t>& peak = peaks_[(steady_.end - 1 - cycle) / steady_.size()];
  if (peak && amount <= *peak) return;
  peak = amount;
  if (!steady_.holds(cycle)) return;
  if (!highs_.empty() && highs_.back().cycle == cycle) highs_.pop_back();
  highs_.push_back({cycle, amount, event});
}

std::int64_t Trend::growth() const {
  const std::size_t periods = std::min(periods_compared, steady_.end / steady_.size());
  std::int64_t least = periods < 2 ? 0 : INT64_MAX;
  for (std::size_t later = 0; later + 1 < periods; ++later) {
    if (!peaks_[later] || !peaks_[later + 1]) return 0;
    least = std::min(least, *peaks_[later] - *peaks_[later + 1]);
  }
  return std::max<std::int64_t>(least, 0);
}

std::uint64_t Trend::peak_after(std::uint64_t periods) const {
  return static_cast<std::uint64_t>(peaks_.front().value_or(0)) + static_cast<std::uint64_t>(growth()) * periods;
}

std::optional<Crossing> Trend::crossing(std::uint64_t ceiling) const {
  const auto step = static_cast<std::uint64_t>(growth());
  std::optional<Crossing> first;
  for (const High& high : highs_) {
    const auto amount = static_cast<std::uint64_t>(high.amount);
    if (step == 0 || amount > ceiling) continue;
    const std::uint64_t periods = (ceiling - amount) / step + 1;
    if (periods > UINT64_MAX / 2 / steady_.size()) continue;
    const Crossing crossing{high.cycle + 1 + periods * steady_.size(), periods, high.event};
    if (!first || crossing.cycle < first->cycle) first = crossing;
  }
  return first;
}

}  // namespace mpirewind
