#include "sim/program/bindings/counting_tags.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace mpirewind {
namespace {

std::array<Tag*, 3> tags_of(Call& call) { return {&call.send.tag, &call.receive.tag, &call.status.tag}; }

// The same step from each cycle to the next, or else 0. The first and the last cycle may be odd ones, so they are left
// out if the others can still fail to lie on a line, which takes three.
std::int64_t step_of(const std::map<std::size_t, std::int64_t>& by_cycle) {
  std::vector<std::pair<std::int64_t, std::int64_t>> tags(by_cycle.begin(), by_cycle.end());
  if (tags.size() >= 2 + 3) tags = {tags.begin() + 1, tags.end() - 1};
  if (tags.size() < 2) return 0;
  const std::int64_t step = (tags[1].second - tags[0].second) / (tags[1].first - tags[0].first);
  const auto on_the_line = [&](const auto& tag) {
    return tag.second == tags[0].second + step * (tag.first - tags[0].first);
  };
  return std::ranges::all_of(tags, on_the_line) ? step : 0;
}

// The same from each cycle to the one that comes a period later.
std::int64_t step_over(std::size_t period, const std::map<std::size_t, std::int64_t>& by_cycle) {
  std::vector<std::int64_t> steps;
  for (const auto& [cycle, tag] : by_cycle) {
    if (const auto later = by_cycle.find(cycle + period); later != by_cycle.end()) steps.push_back(later->second - tag);
  }
  if (steps.size() >= 2 + 2) steps = {steps.begin() + 1, steps.end() - 1};
  return steps.size() >= 2 && std::ranges::min(steps) == std::ranges::max(steps) ? steps.front() : 0;
}

}  // namespace

void CountingTags::learn(Caller caller, const Call& call, std::size_t cycle) {
  Call copy = call;
  const auto tags = tags_of(copy);
  for (std::size_t field = 0; field < tags.size(); ++field) {
    if (raw(*tags[field]) >= 0) first_tags_[{caller, statements_.of(call), field}].emplace(cycle, raw(*tags[field]));
  }
}

void CountingTags::conclude(std::size_t period) {
  for (const auto& [argument, by_cycle] : first_tags_) {
    if (const std::int64_t step = step_of(by_cycle)) {
      steps_[argument] = {step, 1};
    } else if (const std::int64_t stride = step_over(period, by_cycle)) {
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
