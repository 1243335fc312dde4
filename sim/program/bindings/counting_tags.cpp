#include "sim/program/bindings/counting_tags.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace mpirewind {
namespace {

using CycleTag = std::pair<std::int64_t, std::int64_t>;

std::array<Tag*, 3> tags_of(Call& call) { return {&call.send.tag, &call.receive.tag, &call.status.tag}; }

// The same step from each cycle to the next, or else 0. The first and the last cycle may be odd ones, so they are left
// out if the others can still fail to lie on a line, which takes three.
std::int64_t step_of(std::span<const CycleTag> tags) {
  if (tags.size() >= 2 + 3) tags = tags.subspan(1, tags.size() - 2);
  if (tags.size() < 2) return 0;
  const std::int64_t step = (tags[1].second - tags[0].second) / (tags[1].first - tags[0].first);
  const auto on_the_line = [&](const auto& tag) {
    return tag.second == tags[0].second + step * (tag.first - tags[0].first);
  };
  return std::ranges::all_of(tags, on_the_line) ? step : 0;
}

// The same from each cycle to the one that comes a period later.
std::int64_t step_over(std::int64_t period, std::span<const CycleTag> tags) {
  std::vector<std::int64_t> steps;
  for (const auto& [cycle, tag] : tags) {
    const auto later = std::ranges::lower_bound(tags, cycle + period, {}, &CycleTag::first);
    if (later != tags.end() && later->first == cycle + period) steps.push_back(later->second - tag);
  }
  if (steps.size() >= 2 + 2) steps = {steps.begin() + 1, steps.end() - 1};
  return steps.size() >= 2 && std::ranges::min(steps) == std::ranges::max(steps) ? steps.front() : 0;
}

}  // namespace

void CountingTags::extend(std::vector<Stretch>& stretches, std::int64_t cycle, std::int64_t tag) {
  if (!stretches.empty()) {
    Stretch& last = stretches.back();
    const Stretch longer{cycle, tag, cycle - last.last_cycle, tag - last.last_tag, last.earlier + 1};
    if (longer.cycle_step == 0) return;
    if (last.earlier == 0 || (longer.cycle_step == last.cycle_step && longer.tag_step == last.tag_step)) {
      last = longer;
      return;
    }
  }
  stretches.push_back({cycle, tag});
}

void CountingTags::learn(Caller caller, const Call& call, std::size_t cycle) {
  Call copy = call;
  const auto tags = tags_of(copy);
  for (std::size_t field = 0; field < tags.size(); ++field) {
    if (raw(*tags[field]) >= 0)
      extend(first_tags_[{caller, statements_.of(call), field}], static_cast<std::int64_t>(cycle), raw(*tags[field]));
  }
}

void CountingTags::conclude(std::size_t period) {
  for (const auto& [argument, stretches] : first_tags_) {
    if (stretches.size() == 1 && stretches.front().tag_step == 0) continue;
    std::vector<CycleTag> tags;
    for (const Stretch& one : stretches) {
      for (std::int64_t back = one.earlier; back >= 0; --back)
        tags.emplace_back(one.last_cycle - back * one.cycle_step, one.last_tag - back * one.tag_step);
    }
    // Jobs need not come in the order of their cycles.
    std::ranges::stable_sort(tags, {}, &CycleTag::first);
    const auto same_cycle = [](const CycleTag& one, const CycleTag& other) { return one.first == other.first; };
    tags.erase(std::unique(tags.begin(), tags.end(), same_cycle), tags.end());
    if (const std::int64_t step = step_of(tags)) {
      steps_[argument] = {step, 1};
    } else if (const std::int64_t stride = step_over(static_cast<std::int64_t>(period), tags)) {
      steps_[argument] = {stride, period};
    }
  }
  first_tags_.clear();
}

Call CountingTags::advanced(Caller caller, Call call, std::int64_t cycles) {
  if (steps_.empty() || cycles == 0) return call;
  const auto tags = tags_of(call);
  for (std::size_t field = 0; field < tags.size(); ++field) {
    const auto step = raw(*tags[field]) < 0 ? steps_.end() : steps_.find({caller, statements_.of(call), field});
    if (step == steps_.end()) continue;
    // A tag that counts down to 0 would start higher in a longer run.
    const auto [amount, every] = step->second;
    const std::int64_t times = std::clamp<std::int64_t>(cycles / every, INT32_MIN, INT32_MAX);
    *tags[field] = as<Tag>(std::clamp<std::int64_t>(raw(*tags[field]) + amount * times, 0, INT32_MAX));
  }
  return call;
}

}  // namespace mpirewind
