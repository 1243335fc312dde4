#include "replay/analysis/resources/samples.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "traces/merged_events.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

std::vector<UsageSample> lasting(std::span<const UsageSample> samples) {
  std::vector<UsageSample> floor(samples.begin(), samples.end());
  for (std::size_t later = floor.size(); later-- > 1;)
    floor[later - 1].amount = std::min(floor[later - 1].amount, floor[later].amount);
  return floor;
}

}  // namespace

std::vector<UsageSample> samples_of(const Program& program, ProcessId process, Usage item) {
  std::vector<UsageSample> samples;
  for_each_call_of(program.trace(), process, [&](EventRef event, const Call& call) {
    const auto amount = call.usage == ListId::none ? std::nullopt : usage_after(program.trace(), call, item);
    const auto cycle = amount ? program.cycle_of(event) : std::nullopt;
    if (cycle && (samples.empty() || samples.back().cycle <= *cycle))
      samples.push_back({event, *cycle, amount.value_or(0)});
  });
  return samples;
}

std::vector<UsageSample> of_one_statement(const Program& program, std::span<const UsageSample> samples) {
  std::map<std::pair<Function, SiteId>, std::vector<UsageSample>> by_statement;
  for (const UsageSample& sample : samples) {
    const Call& call = program.call(sample.event);
    std::vector<UsageSample>& own = by_statement[{call.function, call.site}];
    if (own.empty() || own.back().cycle < sample.cycle) own.push_back(sample);
  }
  const auto most = std::ranges::max_element(by_statement, {}, [](const auto& entry) { return entry.second.size(); });
  return most == by_statement.end() ? std::vector<UsageSample>() : most->second;
}

double rate_between(const UsageSample& earlier, const UsageSample& later) {
  return static_cast<double>(later.amount - earlier.amount) / static_cast<double>(later.cycle - earlier.cycle);
}

double highest_lasting_rate(std::span<const UsageSample> samples) {
  const std::vector<UsageSample> floor = lasting(samples);
  double highest = 0;
  std::vector<std::uint64_t> rises;
  for (std::size_t later = 1; later < floor.size(); ++later) {
    highest = std::max(highest, rate_between(floor[later - 1], floor.back()));
    if (floor[later].amount > floor[later - 1].amount) rises.push_back(floor[later].cycle);
  }
  return rises.size() > 1 && floor.back().cycle > 2 * rises.back() ? 0 : highest;
}

std::optional<SteadyRise> steady_rise(std::span<const UsageSample> samples, std::uint64_t cycles) {
  constexpr std::size_t parts = 4;
  const std::vector<UsageSample> floor = lasting(samples);
  std::array<UsageSample, parts + 1> ends;
  for (std::size_t end = 0; end <= parts; ++end) {
    // The last eighth is left to show whether what is held before it lasts.
    const std::uint64_t warm_up = cycles / 5 + 1;
    const std::uint64_t cycle = warm_up + (cycles - cycles / 8 - warm_up) * end / parts;
    const auto found = std::ranges::lower_bound(floor, cycle, {}, &UsageSample::cycle);
    if (found == floor.end() || (end > 0 && found->cycle == ends.at(end - 1).cycle)) return std::nullopt;
    ends.at(end) = *found;
  }
  std::array<double, parts> rates{};
  for (std::size_t part = 0; part < parts; ++part) rates.at(part) = rate_between(ends.at(part), ends.at(part + 1));
  const auto [slowest, fastest] = std::ranges::minmax(rates);
  SteadyRise rise{ends.front(), ends.back(), rate_between(ends.front(), ends.back()), slowest, fastest};
  if (rates.back() >= 2 * rates.front() && std::ranges::is_sorted(rates) && slowest > 0) {
    const auto middle = [&](std::size_t part) {
      return static_cast<double>(ends.at(part).cycle + ends.at(part + 1).cycle) / 2;
    };
    rise.speed_up = (rates.back() - rates.front()) / (middle(parts - 1) - middle(0));
    rise.rate = rise.slowest = rise.fastest =
        rates.back() + rise.speed_up * (static_cast<double>(ends.back().cycle) - middle(parts - 1));
    return rise;
  }
  if (slowest <= 0 || 2 * slowest < rise.rate || 2 * rates.back() < rates.front()) return std::nullopt;
  return rise;
}

std::optional<SteadyRise> rise_in_jumps(std::span<const UsageSample> samples, std::uint64_t cycles,
                                        std::int64_t least) {
  const std::vector<UsageSample> floor = lasting(samples);
  std::vector<UsageSample> jumps;
  // Nothing shows that the last sample lasts.
  for (std::size_t later = 1; later + 1 < floor.size(); ++later) {
    if (floor[later].cycle == 1 || floor[later].amount - floor[later - 1].amount < least) continue;
    if (!jumps.empty() && jumps.back().cycle == floor[later].cycle) jumps.pop_back();
    jumps.push_back(floor[later]);
  }
  if (jumps.size() < 3 || 2 * jumps.front().cycle > cycles) return std::nullopt;
  std::vector<double> rates;
  std::vector<std::uint64_t> pauses;
  for (std::size_t later = 1; later < jumps.size(); ++later) {
    rates.push_back(rate_between(jumps[later - 1], jumps[later]));
    pauses.push_back(jumps[later].cycle - jumps[later - 1].cycle);
  }
  const auto [slowest, fastest] = std::ranges::minmax(rates);
  const auto [shortest, longest] = std::ranges::minmax(pauses);
  if (2 * slowest < fastest || 2 * shortest < longest || cycles - jumps.back().cycle > longest) return std::nullopt;
  return SteadyRise{jumps.front(), jumps.back(), rate_between(jumps.front(), jumps.back()), slowest, fastest, 0,
                    longest};
}

std::optional<std::pair<EventRef, EventRef>> where_it_rises(const Program& program,
                                                            std::span<const UsageSample> samples) {
  struct Interval {
    std::int64_t rise = 0;
    std::pair<EventRef, EventRef> calls;
  };
  const std::vector<UsageSample> floor = lasting(samples);
  const Cycles& cycles = *program.cycles();
  std::map<std::pair<std::string, std::string>, Interval> gaps;
  for (std::size_t later = 1; later < floor.size(); ++later) {
    const UsageSample& from = floor[later - 1];
    const UsageSample& to = floor[later];
    const auto loop = std::ranges::find_if(cycles.loops, [&](const Loop& one) { return one.holds(from.event); });
    if (from.cycle == 1 || to.amount == from.amount || loop == cycles.loops.end() || !loop->holds(to.event) ||
        to.event.position - from.event.position > loop->start(from.cycle) - loop->start(from.cycle - 1))
      continue;
    const std::pair places(place_key(program.trace(), from.event), place_key(program.trace(), to.event));
    // One that ends where it began holds a whole cycle, unless it lies inside one call of a library.
    if (places.first == places.second && from.cycle != to.cycle) continue;
    Interval& gap = gaps[places];
    gap = {gap.rise + to.amount - from.amount, {from.event, to.event}};
  }
  const auto best = std::ranges::max_element(gaps, {}, [](const auto& entry) { return entry.second.rise; });
  return best == gaps.end() ? std::nullopt : std::optional(best->second.calls);
}

}  // namespace mpirewind
