#include "sim/program/cycles/plan.hpp"

#include <algorithm>
#include <set>

#include "sim/program/cycles/handles.hpp"

namespace mpirewind {

ProcessPlan::ProcessPlan(const Trace& trace, ProcessId process, std::span<const Loop* const> strands,
                         Statements& statements) {
  const auto note = [&](EventRef event, std::span<const LifetimeId> passed, LifetimeId made, LifetimeId request) {
    order_.push_back(event);
    PlannedCall& call = calls_[event.thread].emplace_back(
        PlannedCall{mentions_.size(), static_cast<std::uint32_t>(passed.size()), made, request});
    for (const LifetimeId object : passed) mentions_.push_back({object});
    for (const Loop* strand : strands) {
      if (!strand->holds(event)) continue;
      call.strand = strand;
      call.cycle = strand->cycle_at(event.position);
    }
  };
  for (const Lifetime& life : lifetimes_of(trace, process, note)) {
    objects_.push_back(
        {life, statements.of(trace[life.made.thread].events.call(life.made.position)), at(life.made).cycle});
  }
  classify_objects();
  count_recency();
  follow_swept_objects();
}

void ProcessPlan::classify_objects() {
  struct Family {
    std::set<std::size_t> cycles;
    std::set<std::size_t> named_afterwards;
    bool carried = false;
  };
  std::map<StatementId, Family> families;
  for (const PlannedObject& object : objects_) {
    if (!object.cycle) continue;
    families[object.statement].cycles.insert(*object.cycle);
    const auto ends = object.life.is_released() ? at(object.life.released).cycle : std::nullopt;
    families[object.statement].carried |= ends && ends != object.cycle;
  }
  for (const EventRef event : order_) {
    if (at(event).cycle) continue;
    for (const Mention& mention : mentions_of(at(event))) {
      if (mention.object == LifetimeId::none || !(*this)[mention.object].cycle) continue;
      families[(*this)[mention.object].statement].named_afterwards.insert(*(*this)[mention.object].cycle);
    }
  }
  for (PlannedObject& object : objects_) {
    const Family& family = families[object.statement];
    object.by_recency = family.carried;
    object.swept = object.cycle && !family.carried && 2 * family.named_afterwards.size() > family.cycles.size();
  }
}

void ProcessPlan::count_recency() {
  std::map<StatementId, std::vector<LifetimeId>> live;
  const auto counts = [&](LifetimeId object) { return object != LifetimeId::none && (*this)[object].by_recency; };
  for (const EventRef event : order_) {
    const PlannedCall& call = at(event);
    const auto mentions = std::span(mentions_).subspan(call.first_mention, call.mentions);
    for (Mention& mention : mentions) {
      if (!counts(mention.object)) continue;
      const std::vector<LifetimeId>& like = live[(*this)[mention.object].statement];
      mention.recency =
          static_cast<std::uint32_t>(std::find(like.rbegin(), like.rend(), mention.object) - like.rbegin());
    }
    for (const Mention& mention : mentions) {
      if (counts(mention.object) && (*this)[mention.object].life.released == event) {
        std::erase(live[(*this)[mention.object].statement], mention.object);
      }
    }
    for (const LifetimeId made : {call.made, call.request}) {
      if (counts(made)) live[(*this)[made].statement].push_back(made);
    }
  }
}

// A call after the loop belongs to the cycle whose object it deals with, and so does what it makes.
void ProcessPlan::follow_swept_objects() {
  for (const EventRef event : order_) {
    PlannedCall& call = at(event);
    if (call.cycle) continue;
    std::set<std::size_t> cycles;
    bool lists_others = false;
    const auto mentions = mentions_of(call);
    for (std::size_t place = 0; place < mentions.size(); ++place) {
      const LifetimeId object = mentions[place].object;
      const bool swept = object != LifetimeId::none && (*this)[object].swept;
      if (swept) cycles.insert(*(*this)[object].cycle);
      lists_others |= !swept && place >= first_listed_handle;
    }
    if (cycles.empty()) continue;
    call.gathers = cycles.size() > 1 || lists_others;
    if (call.gathers) continue;
    call.cycle = *cycles.begin();
    for (const LifetimeId made : {call.made, call.request}) {
      if (made == LifetimeId::none || (*this)[made].by_recency) continue;
      objects_[index(made)].cycle = call.cycle;
      objects_[index(made)].swept = true;
    }
  }
}

}  // namespace mpirewind
