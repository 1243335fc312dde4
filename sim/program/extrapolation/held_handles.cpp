#include "sim/program/extrapolation/held_handles.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"
#include "traces/requests.hpp"

namespace mpirewind::laws {

bool makes_intercommunicator(Function function) {
  const Semantics& meaning = semantics(function);
  return meaning.makes == Object::communicator && meaning.action != Action::derive_comm &&
         meaning.action != Action::group_comm;
}

HeldHandles::HeldHandles(Member world) {
  groups_.set(Handle::world, {world});
  groups_.set(Handle::self, {{0, 1}, std::make_shared<const List>(1, world.rank), hash_of(1, world.rank)});
}

const HeldHandles::Group& HeldHandles::group_of(Handle comm) const {
  const Group* group = groups_.find(comm);
  return *(group != nullptr ? group : groups_.find(Handle::world));
}

std::int64_t HeldHandles::place_of(Handle request) const {
  const auto found = std::ranges::find(requests_, request, &Request::handle);
  return found != requests_.end() ? found - requests_.begin() : raw(raw(request) < 0 ? request : Handle::unknown);
}

void HeldHandles::acquire(Request request) {
  if (raw(request.handle) < 0) return;
  released_.erase(request.handle);
  requests_.push_back(request);
}

void HeldHandles::release(Handle request, bool even_if_persistent) {
  const std::int64_t place = place_of(request);
  if (place < 0 || (requests_[place].persistent && !even_if_persistent)) return;
  requests_.erase(requests_.begin() + place);
  released_.insert(request);
}

void HeldHandles::derive(const List& members, const Call& call) {
  const Group parent = group_of(call.comm);
  const auto own = std::ranges::find(members, parent.own.rank);
  const auto is_in_parent = [&](std::int64_t rank) { return rank >= 0 && rank < parent.own.size; };
  if (own == members.end() || !std::ranges::all_of(members, is_in_parent)) return groups_.set(call.made, parent);
  List ranks;
  std::uint64_t name = 1;
  for (const std::int64_t member : members) name = hash_of(name, ranks.emplace_back(parent.world_rank(member)));
  groups_.set(call.made,
              {{own - members.begin(), std::ssize(members)}, std::make_shared<const List>(std::move(ranks)), name});
}

void HeldHandles::follow(const Trace& trace, const Call& call) {
  const Semantics& meaning = semantics(call.function);
  if (call.outcome != Outcome::returned) return;
  if (meaning.action == Action::complete) for_each_completed(trace, call, [&](Handle done) { release(done, false); });
  if (meaning.action == Action::matched_probe) acquire({call.made});
  acquire({call.request, meaning.form == Form::persistent});
  if (meaning.frees == Object::request || meaning.action == Action::matched_receive) release(call.handle, true);
  if (meaning.makes == Object::communicator || meaning.makes == Object::window || meaning.makes == Object::file)
    derive(trace.lists[call.items], call);
}

}  // namespace mpirewind::laws
