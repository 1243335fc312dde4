#include "replay/analysis/resources/resource_usage.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

constexpr Holding holding_of(Object object) {
  switch (object) {
    case Object::window: return Holding::window;
    case Object::file: return Holding::file;
    case Object::request: return Holding::request;
    case Object::datatype: return Holding::datatype;
    case Object::group: return Holding::group;
    case Object::port: return Holding::port;
    case Object::op: return Holding::op;
    default: return Holding::communicator;
  }
}

bool makes_object(const Call& call, const Semantics& meaning) {
  return meaning.makes != Object::none && call.made != Handle::null;
}

bool makes_request(const Semantics& meaning) {
  return meaning.form == Form::immediate || meaning.form == Form::persistent;
}

}  // namespace

// Freeing a communicator leaves the jobs connected; only MPI_Comm_disconnect parts them (MPI 3.1, section 10.5.4).
void ResourceUsage::follow(const Trace& trace, EventRef event, const Call& call) {
  objects_.follow(trace, event, call, [&](ObjectChange change, const LiveObject& object) {
    if (change != ObjectChange::made && change != ObjectChange::released) return;
    held_[holding_of(object.kind)] += change == ObjectChange::made ? 1 : -1;
    if (object.kind != Object::communicator) return;
    if (change == ObjectChange::made && object.connection == event) connections_.insert(event);
    if (call.function == Function::Comm_disconnect) connections_.erase(object.connection);
    held_[Holding::connection] = std::ssize(connections_);
  });
}

std::vector<HeldResource> ResourceUsage::items() const {
  std::vector<HeldResource> items;
  objects_.for_each([&](const LiveObject& object) {
    if (!object.given) items.push_back({holding_of(object.kind), object.made});
  });
  for (const EventRef made : connections_) items.push_back({Holding::connection, made});
  std::stable_sort(items.begin(), items.end(),
                   [](const HeldResource& left, const HeldResource& right) { return left.made < right.made; });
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
