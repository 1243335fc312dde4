#include "replay/analysis/resources/crossing.hpp"

#include <algorithm>
#include <numeric>

namespace mpirewind {
namespace {

// A double counts exactly up to here.
constexpr std::uint64_t foreseen_cycles_max = std::uint64_t{1} << 53U;

}  // namespace

void SteadyHighs::note(std::size_t cycle, std::int64_t amount, EventRef event) {
  if (!steady_.holds(cycle) || (!highs_.empty() && amount <= highs_.back().amount)) return;
  if (!highs_.empty() && highs_.back().cycle == cycle) highs_.pop_back();
  highs_.push_back({cycle, amount, event});
}

std::optional<CeilingCrossing> SteadyHighs::crossing(std::uint64_t ceiling,
                                                     const std::function<double(std::uint64_t)>& grown) const {
  std::optional<CeilingCrossing> first;
  const auto limit = static_cast<double>(ceiling);
  for (const High& high : highs_) {
    const double rest = static_cast<double>(high.amount) - grown(high.cycle);
    const auto after = [&](std::uint64_t periods) { return rest + grown(high.cycle + periods * steady_.size()); };
    std::uint64_t within = 0;
    std::uint64_t beyond = (first ? first->cycle : foreseen_cycles_max) / steady_.size();
    if (after(within) >= limit + 1 || after(beyond) < limit + 1) continue;
    while (beyond - within > 1) {
      const std::uint64_t middle = std::midpoint(within, beyond);
      (after(middle) < limit + 1 ? within : beyond) = middle;
    }
    const std::uint64_t cycle = high.cycle + 1 + beyond * steady_.size();
    if (!first || cycle < first->cycle)
      first = {cycle, high.event, static_cast<std::uint64_t>(std::min(after(beyond), 0x1p62))};
  }
  return first;
}

void CyclePeaks::note(std::size_t cycle, std::int64_t amount) {
  if (amount <= 0) return;
  peaks_.resize(cycles_);
  peaks_[cycle] = std::max(peaks_[cycle], amount);
}

std::optional<GrowthLaw> CyclePeaks::law() const {
  Trend trend(cycles_);
  for (std::size_t cycle = 0; cycle < peaks_.size(); ++cycle) {
    if (peaks_[cycle] > 0) trend.note(cycle, peaks_[cycle]);
  }
  return trend.law();
}

void RisingAmount::note(std::size_t cycle, std::int64_t amount, EventRef event) {
  highs_.note(cycle, amount, event);
  peaks_.note(cycle, amount);
}

std::optional<CeilingCrossing> RisingAmount::crossing(std::uint64_t ceiling) const {
  const std::optional<GrowthLaw> law = peaks_.law();
  if (!law) return std::nullopt;
  return highs_.crossing(ceiling, [&](std::uint64_t cycle) { return law->at(cycle, steady_); });
}

}  // namespace mpirewind
