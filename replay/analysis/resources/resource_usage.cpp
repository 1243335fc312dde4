#include "replay/analysis/resources/resource_usage.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

bool makes_object(const Call& call, const Semantics& meaning) {
  return meaning.makes != Object::none && call.made != Handle::null;
}

}  // namespace

void ResourceUsage::follow(const Trace& trace, EventRef event, const Call& call) {
  objects_.follow(trace, event, call,
                  [&](const HeldResource& resource, int change) { held_[resource.holding] += change; });
}

std::vector<HeldResource> ResourceUsage::items() const {
  std::vector<HeldResource> items;
  objects_.for_each([&](const HeldResource& item) { items.push_back(item); });
  std::ranges::stable_sort(items, {}, &HeldResource::made);
  return items;
}

bool acquires(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return makes_object(call, meaning) || makes_request(meaning);
}

Holdings acquired_by(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  Holdings taken;
  if (makes_object(call, meaning)) ++taken[holding_of(meaning.makes)];
  if (makes_request(meaning)) ++taken[Holding::request];
  if (connects(meaning.action)) ++taken[Holding::connection];
  return taken;
}

}  // namespace mpirewind
