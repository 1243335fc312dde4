// What one process makes its MPI library hold. That is more than the program has handles for: a request keeps its
// communicator although that was freed (MPI 4.1, 7.4.3), and jobs stay connected until MPI_Comm_disconnect (11.10.4).
#pragma once

#include <map>
#include <set>

#include "models/resources.hpp"
#include "sim/program/objects.hpp"

namespace mpirewind {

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

constexpr bool makes_request(const Semantics& meaning) {
  return meaning.form == Form::immediate || meaning.form == Form::persistent;
}

constexpr bool may_acquire(const Semantics& meaning) { return meaning.makes != Object::none || makes_request(meaning); }

struct HeldResource {
  Holding holding = Holding::communicator;
  EventRef made;          // for one that is retained, the call that made a request on it
  bool retained = false;  // a communicator that the program has freed

  friend auto operator<=>(const HeldResource&, const HeldResource&) = default;
};

class HeldObjects {
 public:
  // Takes the process's next call, and shows `watch` each (resource, +1 or -1) that it brings about.
  template <typename Watch>
  void follow(const Trace& trace, EventRef event, const Call& call, Watch watch) {
    objects_.follow(trace, event, call, [&](ObjectChange change, Entry& object) {
      if (change == ObjectChange::made) made(object, call, watch);
      if (change == ObjectChange::released) released(object, call, watch);
    });
  }

  // Visits each object that the call is passed, before it is followed.
  template <typename Visit>
  void for_each_used(const Trace& trace, const Call& call, Visit visit) {
    objects_.for_each_used(trace, call, visit);
  }

  // Visits all but what is not the program's to release.
  template <typename Visit>
  void for_each(Visit visit) const {
    objects_.for_each([&](const Entry& object) {
      if (!object.given) visit(HeldResource{holding_of(object.kind), object.made});
    });
    for (const EventRef made : connections_) visit(HeldResource{Holding::connection, made});
    for (const auto& [comm, retained] : retained_) visit(retained.resource);
  }

 private:
  struct Entry : LiveObject {
    EventRef comm;                // of a request: the call that made the communicator that it keeps
    std::set<EventRef> requests;  // of a communicator: the calls that made those which keep it
  };

  struct Retained {
    HeldResource resource;
    std::size_t requests = 0;
  };

  // Measured on MPICH 4.0.2: a nonblocking collective lets go of it when it is done, whether or not it is waited for.
  static bool keeps_its_comm(const LiveObject& request, const Call& call) {
    const bool has_peer = (call.send.peer != Rank::none && call.send.peer != Rank::null) ||
                          (call.receive.peer != Rank::none && call.receive.peer != Rank::null);
    return has_peer || (request.is_persistent() && request.meaning().action == Action::collective);
  }

  template <typename Watch>
  void made(Entry& object, const Call& call, Watch& watch) {
    watch(HeldResource{holding_of(object.kind), object.made}, 1);
    if (object.kind == Object::communicator && object.connection == object.made) {
      connections_.insert(object.made);
      watch(HeldResource{Holding::connection, object.made}, 1);
    }
    Entry* comm = object.kind == Object::request && keeps_its_comm(object, call) ? objects_.comm(call.comm) : nullptr;
    if (comm == nullptr || comm->kind != Object::communicator) return;
    object.comm = comm->made;
    comm->requests.insert(object.made);
  }

  template <typename Watch>
  void released(const Entry& object, const Call& call, Watch& watch) {
    watch(HeldResource{holding_of(object.kind), object.made}, -1);
    if (call.function == Function::Comm_disconnect && connections_.erase(object.connection) > 0)
      watch(HeldResource{Holding::connection, object.connection}, -1);
    if (!object.requests.empty()) {
      const HeldResource resource{Holding::communicator, *object.requests.begin(), true};
      retained_[object.made] = {resource, object.requests.size()};
      watch(resource, 1);
    }
    if (object.comm.thread == ThreadId::none) return;
    if (const auto freed = retained_.find(object.comm); freed == retained_.end()) {
      if (Entry* comm = objects_.comm(object.made_on)) comm->requests.erase(object.made);
    } else if (--freed->second.requests == 0) {
      watch(freed->second.resource, -1);
      retained_.erase(freed);
    }
  }

  LiveObjects<Entry> objects_;
  std::set<EventRef> connections_;         // by the call that made each
  std::map<EventRef, Retained> retained_;  // by the call that made the communicator
};

}  // namespace mpirewind
