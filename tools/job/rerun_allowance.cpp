#include "tools/job/rerun_allowance.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

// In multiples of the first run's time. The proof of a hang takes a second, however short the program.
constexpr Duration unit_min = 1s;
constexpr int units_for_leads = 5;
constexpr int units_for_all = 20;
// A forced run is slower than a free one, but one that takes this much longer is going round in circles.
constexpr Duration circling_slack = 60s;
constexpr Duration patience_slack = 250ms;

}  // namespace

RerunAllowance::RerunAllowance(const RerunLimits& limits, std::optional<std::chrono::steady_clock::time_point> deadline)
    : limits_(limits), deadline_(deadline) {}

Duration RerunAllowance::unit() const { return std::max(limits_.first_took, unit_min); }

std::optional<Duration> RerunAllowance::time_for_leads() const {
  return limits_.count ? std::nullopt : std::optional(units_for_leads * unit());
}

std::optional<std::chrono::steady_clock::time_point> RerunAllowance::deadline() const {
  if (limits_.count) return deadline_;
  const Duration waits =
      limits_.hang_timeout > Duration{} ? count_ * (limits_.hang_timeout + ForcePlan{}.patience) : 0s;
  const auto end = began_ + units_for_all * unit() + waits;
  return std::min(end, deadline_.value_or(end));
}

// One that would be cut off shows nothing, so it is not begun.
bool RerunAllowance::has_time(bool for_leads) const {
  if (for_leads && time_for_leads() && elapsed() + limits_.first_took > *time_for_leads()) return false;
  return !deadline() || std::chrono::steady_clock::now() + 2 * limits_.first_took + unit_min <= *deadline();
}

Duration RerunAllowance::patience() const {
  return std::min(2 * limits_.first_took + patience_slack, ForcePlan{}.patience);
}

Duration RerunAllowance::begin_rerun() {
  ++count_;
  const Duration circling = units_for_all * limits_.first_took + circling_slack;
  return deadline() ? std::min<Duration>(circling, *deadline() - std::chrono::steady_clock::now()) : circling;
}

}  // namespace mpirewind
