#include "sim/program/cycles/renumber.hpp"

#include <algorithm>

namespace mpirewind {

Handle& Renumberer::handle_of(LifetimeId object, CopyNumber copy) {
  std::vector<Handle>& handles = handles_[index(object)];
  // An object that ends in its own cycle needs one place for all its copies.
  const Lifetime& life = (*plan_)[object].life;
  const bool brief = life.is_released() && (*plan_)[life.released].strand == (*plan_)[life.made].strand &&
                     (*plan_)[life.made].strand != nullptr;
  const std::size_t place = !copy ? 0 : 1 + (brief ? 0 : *copy / splice_->window.size());
  if (place >= handles.size()) handles.resize(place + 1, Handle::none);
  return handles[place];
}

Handle Renumberer::look_up(const Mention& mention, const PlannedCall& call, CopyNumber copy) {
  const PlannedObject& object = (*plan_)[mention.object];
  if (object.by_recency) {
    const std::vector<Handle>& live = by_recency_[object.statement];
    return mention.recency < live.size() ? live[live.size() - 1 - mention.recency] : Handle::unknown;
  }
  if (splice_->is_dropped(object.cycle)) return object.life.object == Object::request ? Handle::null : Handle::unknown;
  Handle& handle = handle_of(mention.object, object.cycle == call.cycle ? copy : std::nullopt);
  // The thread that makes it is yet to be written.
  if (handle == Handle::none) handle = fresh(range_of(object.life.object));
  return handle;
}

Handle Renumberer::make(LifetimeId object_id, CopyNumber copy) {
  const PlannedObject& object = (*plan_)[object_id];
  const HandleRange range = range_of(object.life.object);
  const bool stays_here = object.life.released.thread == object.life.made.thread;
  std::vector<Handle>& free = free_[{object.life.made.thread, range}];
  Handle& handle = handle_of(object_id, object.by_recency ? std::nullopt : copy);
  if (stays_here && !free.empty() && (handle == Handle::none || copy || object.by_recency)) {
    handle = free.back();
    free.pop_back();
  } else if (handle == Handle::none || copy || object.by_recency) {
    handle = fresh(range);
  }
  if (object.by_recency) by_recency_[object.statement].push_back(handle);
  return handle;
}

void Renumberer::release(const PlannedObject& object, Handle handle) {
  if (raw(handle) < 0) return;
  if (object.by_recency) std::erase(by_recency_[object.statement], handle);
  if (object.life.released.thread != object.life.made.thread) return;
  free_[{object.life.made.thread, range_of(object.life.object)}].push_back(handle);
}

Call Renumberer::renumber(EventRef event, Call call, CopyNumber copy) {
  const PlannedCall& planned = (*plan_)[event];
  const std::span<const Mention> mentions = plan_->mentions_of(planned);
  List handles;
  for_each_handle_passed(*source_, call, [&](HandleRange range, Handle handle) {
    const Mention& mention = mentions[handles.size()];
    const bool predefined = raw(handle) < 0 || (range == HandleRange::communicators && handle <= Handle::self);
    const Handle unnamed = predefined ? handle : Handle::unknown;
    handles.push_back(raw(mention.object == LifetimeId::none ? unnamed : look_up(mention, planned, copy)));
  });
  // Last first, so that the numbers are taken again in the same order and the cycles' calls stay equal.
  for (std::size_t place = mentions.size(); place-- > 0;) {
    const LifetimeId object = mentions[place].object;
    if (object != LifetimeId::none && (*plan_)[object].life.released == event)
      release((*plan_)[object], as<Handle>(handles[place]));
  }
  call.comm = as<Handle>(handles[0]);
  call.handle = as<Handle>(handles[1]);
  if (lists_requests(semantics(call.function).action)) {
    call.items = target_->lists.intern({handles.begin() + first_listed_handle, handles.end()});
  }
  if (planned.made != LifetimeId::none) call.made = make(planned.made, copy);
  if (planned.request != LifetimeId::none) call.request = make(planned.request, copy);
  return call;
}

std::optional<Call> Renumberer::gather_copies(EventRef event, const Call& call) {
  const Semantics& meaning = semantics(call.function);
  if (call.outcome != Outcome::returned || !lists_requests(meaning.action) || meaning.action == Action::inspect)
    return std::nullopt;
  const std::span<const Mention> listed = plan_->mentions_of((*plan_)[event]).subspan(first_listed_handle);
  const std::vector<Completion> recorded = source_->completions(call);
  List requests;
  std::vector<Completion> completions;
  for (std::size_t place = 0; place < listed.size(); ++place) {
    if (listed[place].object == LifetimeId::none) continue;
    const PlannedObject& object = (*plan_)[listed[place].object];
    if (!object.swept || !splice_->window.holds(*object.cycle)) continue;
    const auto completion = std::ranges::find(recorded, place, &Completion::position);
    if (completion == recorded.end() && meaning.quantifier != Quantifier::all) continue;
    for (std::uint64_t copy = *object.cycle - splice_->window.first; copy < splice_->copies;
         copy += splice_->window.size()) {
      if (completion != recorded.end()) {
        completions.push_back({static_cast<std::uint32_t>(requests.size()), completion->status, completion->cancelled});
      }
      requests.push_back(raw(handle_of(listed[place].object, copy)));
    }
  }
  if (requests.empty()) return std::nullopt;
  Call gathering = call;
  gathering.function = meaning.action == Action::start ? Function::Startall : Function::Waitall;
  gathering.items = target_->lists.intern(requests);
  gathering.results = target_->intern(completions);
  return gathering;
}

}  // namespace mpirewind
