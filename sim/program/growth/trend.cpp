#include "sim/program/growth/trend.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "sim/program/hash.hpp"
#include "sim/program/loops/period.hpp"

namespace mpirewind {
namespace {

constexpr double standard_errors = 3;
// How rarely chance may explain a pause that is taken for the end of growth.
constexpr double false_stop_odds = 0.001;

std::size_t longest_pause(std::span<const Rise> rises, std::size_t start) {
  std::size_t longest = 0;
  for (const Rise& rise : rises) longest = std::max(longest, rise.cycle - std::exchange(start, rise.cycle));
  return longest;
}

}  // namespace

std::int64_t GrowthLaw::recorded(std::size_t cycle) const {
  const auto next = std::ranges::upper_bound(rises_, cycle, {}, &Rise::cycle);
  return next == rises_.begin() ? 0 : std::prev(next)->amount;
}

// The first quarter may be a warm-up.
bool GrowthLaw::fit_pattern(std::size_t rises) {
  const auto size_of = [&](std::size_t rise) { return rises_[rise].amount - rises_[rise - 1].amount; };
  for (const std::size_t order : {0, 1}) {
    std::vector<std::uint64_t> shapes;
    for (std::size_t rise = 1 + order; rise < rises; ++rise)
      shapes.push_back(
          hash_of(rises_[rise].cycle - rises_[rise - 1].cycle, size_of(rise) - (order == 0 ? 0 : size_of(rise - 1))));
    const std::size_t covered = std::max(shapes.size() - (shapes.size() + 1) / 4, 2 + order);
    const std::optional<std::size_t> period = cycles_ == 2 && order == 0 ? 1 : period_of(shapes, covered);
    if (!period) continue;
    pattern_increase_ = order == 0 ? 0 : size_of(rises - 1) - size_of(rises - 1 - *period);
    if (pattern_increase_ < 0) break;
    pattern_start_ = rises_[rises - 1];
    const Rise before = rises_[rises - 1 - *period];
    for (std::size_t rise = rises - *period; rise < rises; ++rise)
      pattern_.push_back({rises_[rise].cycle - before.cycle, rises_[rise].amount - before.amount});
    return true;
  }
  return false;
}

double GrowthLaw::by_pattern(std::uint64_t cycle) const {
  const std::uint64_t ahead = cycle - pattern_start_.cycle;
  const std::uint64_t whole_periods = ahead / pattern_.back().cycle;
  const auto periods = static_cast<double>(whole_periods);
  const auto begun = std::ranges::upper_bound(pattern_, ahead % pattern_.back().cycle, {}, &Rise::cycle);
  const double increases = static_cast<double>(pattern_.size()) * periods * (periods + 1) / 2 +
                           static_cast<double>(begun - pattern_.begin()) * (periods + 1);
  return static_cast<double>(pattern_start_.amount + (begun == pattern_.begin() ? 0 : std::prev(begun)->amount)) +
         periods * static_cast<double>(pattern_.back().amount) + increases * static_cast<double>(pattern_increase_);
}

double GrowthLaw::at(std::uint64_t cycle, CycleRange steady, Estimate estimate) const {
  if (cycle < cycles_) return static_cast<double>(recorded(cycle));
  const auto last = static_cast<double>(rises_.back().amount);
  if (may_stop_ && estimate == Estimate::slowest) return last;
  if (is_exact()) return by_pattern(cycle);
  const auto ahead = static_cast<double>(cycle + 1 - cycles_);
  const auto length = static_cast<double>(cycles_ - rises_.front().cycle);
  if (estimate == Estimate::slowest) return last + slowest_rate_ * ahead;
  if (accelerates()) {
    if (estimate == Estimate::likeliest) return last * std::pow((length + ahead) / length, exponent_);
    return last * std::pow(speed_up_, 2 * ahead / length);
  }
  if (estimate == Estimate::fastest) return last + fastest_rate_ * ahead;
  const std::int64_t in_steady = recorded(steady.end - 1) - (steady.first == 0 ? 0 : recorded(steady.first - 1));
  if (in_steady == 0) return last + late_rate_ * ahead;
  const std::uint64_t rounds = (cycle - steady.first) / steady.size();
  return static_cast<double>(recorded(cycle - rounds * steady.size())) +
         static_cast<double>(rounds) * static_cast<double>(in_steady);
}

void Trend::note(std::size_t cycle, std::int64_t amount) {
  last_noted_ = cycle;
  std::optional<std::int64_t>& least = least_.at(cycle * least_.size() / cycles_);
  least = std::min(least.value_or(amount), amount);
  if (!first_ || first_->cycle == cycle) {
    first_ = {cycle, std::max(amount, first_.value_or(Rise()).amount)};
  } else if (later_.empty() || amount > later_.back().amount) {
    if (!later_.empty() && later_.back().cycle == cycle) later_.pop_back();
    later_.push_back({cycle, amount});
  }
}

std::vector<Rise> Trend::rises() const {
  std::vector<Rise> rises = later_;
  if (!first_) return rises;
  if (rises.empty() || first_->amount < rises.front().amount) rises.insert(rises.begin(), *first_);
  if (first_->amount == rises.front().amount) rises.front() = *first_;
  return rises;
}

std::size_t Trend::settled() const { return first_ ? rises().back().cycle + 1 : 0; }

// The first quarter counts only where there is little else.
bool Trend::floor_rises() const {
  std::vector<std::int64_t> known;
  for (const std::optional<std::int64_t>& least : least_) {
    if (least) known.push_back(*least);
  }
  return known.size() < 2 || known.back() > known[known.size() > 2 ? 1 : 0];
}

bool Trend::has_stopped(const GrowthLaw& law) const {
  const std::vector<Rise>& rises = law.rises_;
  const std::size_t pause = cycles_ - 1 - rises.back().cycle;
  if (law.is_exact()) {
    // The last cycle often does something of its own, but it does not then take an old object in place of a new one.
    const bool did_without = std::max(last_noted_, last_reuse_.value_or(0)) + 1 == cycles_;
    return pause + (did_without ? 1 : 0) > longest_pause(law.pattern_, 0);
  }
  if (pause <= longest_pause(rises, rises.front().cycle)) return false;
  const double odds = static_cast<double>(rises.size() - 1) / static_cast<double>(cycles_ - rises.front().cycle);
  return last_reuse_ || std::pow(1 - odds, static_cast<double>(pause)) < false_stop_odds;
}

// False if it is a pool, whose highs are those of a demand that comes and goes, or a cache that fills ever more slowly.
bool Trend::fit_rates(GrowthLaw& law) const {
  const std::size_t first = law.rises_.front().cycle;
  const std::size_t length = cycles_ - 1 - first;
  const std::size_t early_length = length / 2;
  std::vector<double> steps(length);
  for (std::size_t rise = 1; rise < law.rises_.size(); ++rise)
    steps[law.rises_[rise].cycle - first - 1] =
        static_cast<double>(law.rises_[rise].amount - law.rises_[rise - 1].amount);
  // From the differences between neighbours, which a trend does not inflate.
  double variance = 0;
  for (std::size_t step = 1; step < length; ++step)
    variance += std::pow(steps[step] - steps[step - 1], 2) / (2.0 * static_cast<double>(length - 1));
  const auto total = static_cast<double>(law.rises_.back().amount - law.rises_.front().amount);
  const auto early = static_cast<double>(law.recorded(first + early_length) - law.rises_.front().amount);
  const double early_rate = early / static_cast<double>(early_length);
  law.late_rate_ = (total - early) / static_cast<double>(length - early_length);
  const double error = standard_errors * std::sqrt(variance / static_cast<double>(length));
  const double change = law.late_rate_ - early_rate;
  const bool changes = std::abs(change) > 2 * error;
  if ((!floor_rises() && law.late_rate_ <= error * std::sqrt(2.0)) || (last_reuse_ && changes && change < 0))
    return false;
  // A count's error grows with its root.
  const double root = std::sqrt(changes ? law.late_rate_ : total / static_cast<double>(length));
  const double spread = root == 0 ? 0 : error * (changes ? std::sqrt(2.0) : 1) / (2 * root);
  law.fastest_rate_ = std::pow(root + spread, 2);
  law.slowest_rate_ = last_reuse_ || (changes && change < 0) ? 0 : std::pow(std::max(root - spread, 0.0), 2);
  if (changes && change > 0 && early > 0) {
    law.exponent_ = std::log(total / early) / std::log(static_cast<double>(length) / static_cast<double>(early_length));
    law.speed_up_ = law.late_rate_ / early_rate;
  }
  return root > 0;
}

std::optional<GrowthLaw> Trend::law() const {
  GrowthLaw law;
  law.cycles_ = cycles_;
  law.rises_ = rises();
  const std::size_t count = law.rises_.size();
  if (count < std::clamp<std::size_t>(cycles_, 2, rises_min)) return std::nullopt;
  // The last cycle may add something of its own, but a pause before it that the pattern never made is not its doing.
  const std::span earlier(law.rises_.begin(), law.rises_.end() - 1);
  const bool may_leave_out_last = count > 3 && law.rises_.back().cycle + 1 == cycles_ &&
                                  cycles_ - 1 - earlier.back().cycle <= longest_pause(earlier, earlier.front().cycle);
  const bool is_exact = law.fit_pattern(count) || (may_leave_out_last && law.fit_pattern(count - 1));
  if (has_stopped(law) || (!is_exact && !fit_rates(law))) return std::nullopt;
  law.may_stop_ = is_exact ? count < habit_cycles_min && !floor_rises() : law.slowest_rate_ == 0;
  return law;
}

}  // namespace mpirewind
