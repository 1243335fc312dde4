#include "sim/program/bindings/relative_tags.hpp"

#include <algorithm>

#include "models/library.hpp"
#include "traces/census.hpp"

namespace mpirewind {
namespace {

bool asks_for_tag_bound(const Semantics& meaning) { return meaning.variant == Variant::tag_bound; }

}  // namespace

RelativeTags::RelativeTags(const Trace& trace) {
  if (!calls_any(trace, asks_for_tag_bound)) return;
  for (const Thread& thread : trace.threads) {
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) {
      if (asks_for_tag_bound(semantics(call.function)) && call.value > 0)
        bound_ = std::max(bound_, as<Tag>(std::min<std::int64_t>(call.value, INT32_MAX)));
    });
  }
  // The steps that a gap hides are unknown, so there it is enough to be nearer to the bound than to zero.
  lowest_ = trace.gaps.empty() ? bound_ : as<Tag>(raw(bound_) / 2);
  for (const Thread& thread : trace.threads) {
    Tag reached = bound_;
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) {
      for (const Tag tag : {call.send.tag, call.receive.tag}) {
        if (raw(tag) >= 0 && std::int64_t{raw(reached)} - raw(tag) <= least_tag_bound) reached = std::min(reached, tag);
      }
    });
    lowest_ = std::min(lowest_, reached);
  }
}

std::int64_t RelativeTags::highest_fixed_in(const Call& call) const {
  const auto if_fixed = [&](Tag tag) { return contains(tag) ? -1 : raw(tag); };
  return std::max(if_fixed(call.send.tag), if_fixed(call.receive.tag));
}

}  // namespace mpirewind
