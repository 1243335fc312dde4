#include "replay/arguments/relative_tags.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "models/library.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

bool asks_for_tag_bound(const Semantics& meaning) { return meaning.variant == Variant::tag_bound; }

}  // namespace

RelativeTags::RelativeTags(const Trace& trace) {
  if (!calls_any(trace, asks_for_tag_bound)) return;
  // The lowest and the highest tag in each stretch of one step's length.
  std::map<std::int64_t, std::pair<Tag, Tag>> stretches;
  for (const Thread& thread : trace.threads) {
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) {
      if (asks_for_tag_bound(semantics(call.function)) && call.value > 0)
        bound_ = std::max(bound_, as<Tag>(std::min<std::int64_t>(call.value, INT32_MAX)));
      for (const Tag tag : {call.send.tag, call.receive.tag}) {
        if (raw(tag) <= least_tag_bound) continue;
        auto& [low, high] = stretches.try_emplace(raw(tag) / least_tag_bound, tag, tag).first->second;
        low = std::min(low, tag);
        high = std::max(high, tag);
      }
    });
  }
  // The steps that a gap hides are unknown, so there it is enough to be nearer to the bound than to zero.
  lowest_ = trace.gaps.empty() ? bound_ : as<Tag>(raw(bound_) / 2);
  for (const auto& [low, high] : stretches | std::views::values | std::views::reverse) {
    if (std::int64_t{raw(lowest_)} - raw(high) <= least_tag_bound) lowest_ = std::min(lowest_, low);
  }
}

std::int64_t RelativeTags::highest_fixed_in(const Call& call) const {
  const auto if_fixed = [&](Tag tag) { return contains(tag) ? -1 : raw(tag); };
  return std::max(if_fixed(call.send.tag), if_fixed(call.receive.tag));
}

}  // namespace mpirewind
