#include "sim/program/cycles/tags.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

std::array<Tag*, 3> tags_of(Call& call) { return {&call.send.tag, &call.receive.tag, &call.status.tag}; }

// The same step from each cycle to the next, or else 0. The first and the last cycle of a long run may be odd ones.
std::int64_t stride_of(const std::map<std::size_t, std::int64_t>& by_cycle) {
  constexpr std::size_t long_run = 5;
  std::vector<std::pair<std::int64_t, std::int64_t>> tags(by_cycle.begin(), by_cycle.end());
  if (tags.size() >= long_run) tags = {tags.begin() + 1, tags.end() - 1};
  if (tags.size() < 2) return 0;
  const std::int64_t stride = (tags[1].second - tags[0].second) / (tags[1].first - tags[0].first);
  const auto on_the_line = [&](const auto& tag) {
    return tag.second == tags[0].second + stride * (tag.first - tags[0].first);
  };
  return std::ranges::all_of(tags, on_the_line) ? stride : 0;
}

}  // namespace

TagStrides::Key TagStrides::key_of(ThreadId thread, bool job_of_a_cycle, const Call& call, std::size_t field) const {
  const Rank rank = (*trace_)[(*trace_)[thread].process].rank;
  return {job_of_a_cycle ? ThreadId::none : thread, rank, statements_->of(call), field};
}

void TagStrides::learn(ThreadId thread, bool job_of_a_cycle, const Call& call, std::size_t cycle) {
  Call copy = call;
  const auto tags = tags_of(copy);
  for (std::size_t field = 0; field < tags.size(); ++field) {
    if (raw(*tags[field]) >= 0)
      first_tags_[key_of(thread, job_of_a_cycle, call, field)].emplace(cycle, raw(*tags[field]));
  }
}

void TagStrides::conclude() {
  for (const auto& [key, by_cycle] : first_tags_) {
    if (const std::int64_t stride = stride_of(by_cycle)) strides_[key] = stride;
  }
  first_tags_.clear();
}

Call TagStrides::advanced(ThreadId thread, bool job_of_a_cycle, Call call, std::int64_t cycles) const {
  if (strides_.empty() || cycles == 0) return call;
  const auto tags = tags_of(call);
  for (std::size_t field = 0; field < tags.size(); ++field) {
    const auto stride =
        raw(*tags[field]) < 0 ? strides_.end() : strides_.find(key_of(thread, job_of_a_cycle, call, field));
    if (stride == strides_.end()) continue;
    // A tag that counts down to 0 would start higher in a longer run.
    const std::int64_t steps = std::clamp<std::int64_t>(cycles, INT32_MIN, INT32_MAX);
    *tags[field] = as<Tag>(std::clamp<std::int64_t>(raw(*tags[field]) + stride->second * steps, 0, INT32_MAX));
  }
  return call;
}

}  // namespace mpirewind
