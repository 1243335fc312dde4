// The one place that follows handles outside the Machine. A process uses a handle's number again once it is free, so
// an object is known by the call that made it. LiveObjects reads a process's calls in order, says which object each
// number stands for now, and reports what each call does to which object. It keeps nothing of an object that has
// ended, so it streams.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>

#include "sim/program/handle_table.hpp"
#include "traces/requests.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

// The kinds of object that share one range of numbers.
enum class HandleRange : std::uint8_t { communicators, requests, datatypes, groups, ports, ops };
inline constexpr std::size_t handle_range_count = index(HandleRange::ops) + 1;

constexpr HandleRange range_of(Object object) {
  switch (object) {
    case Object::request: return HandleRange::requests;
    case Object::datatype: return HandleRange::datatypes;
    case Object::group: return HandleRange::groups;
    case Object::port: return HandleRange::ports;
    case Object::op: return HandleRange::ops;
    default: return HandleRange::communicators;
  }
}

// The range of a call's `handle` field.
constexpr HandleRange range_of_argument(const Semantics& meaning) {
  switch (meaning.action) {
    case Action::release: return range_of(meaning.frees);
    case Action::bridge_comms: return HandleRange::communicators;
    case Action::local: return HandleRange::datatypes;
    default: return HandleRange::requests;
  }
}

// Visits (range, handle) for `comm`, `handle` and each listed request, in that order.
template <typename Visit>
void for_each_handle_passed(const Trace& trace, const Call& call, Visit visit) {
  const Semantics& meaning = semantics(call.function);
  visit(HandleRange::communicators, call.comm);
  visit(range_of_argument(meaning), names_session(meaning) ? Handle::none : call.handle);
  if (!lists_requests(meaning.action)) return;
  for (const std::int64_t request : trace.lists[call.items]) visit(HandleRange::requests, as<Handle>(request));
}

// Whether the call, if it succeeds, leaves the process connected to another job (MPI 3.1, 10.5.4).
constexpr bool connects(Action action) {
  return action == Action::spawn || action == Action::accept || action == Action::connect || action == Action::join;
}

// Whether the call's value is the number that it shares with the other end of its connection.
constexpr bool has_link(const Call& call) {
  const Action action = semantics(call.function).action;
  return connects(action) && action != Action::spawn && call.value > 0;
}

// For the root's call of a spawn whose children were recorded.
inline std::optional<JobId> job_started_by(const Trace& trace, const Call& call) {
  if (semantics(call.function).action != Action::spawn || call.value <= 0) return std::nullopt;
  const auto job = as<JobId>(call.value);
  return index(job) < trace.jobs.size() && trace[job].spawned ? std::optional(job) : std::nullopt;
}

// The identity of an object. No call makes two of a kind.
struct ObjectId {
  EventRef made;
  Object kind = Object::none;

  friend auto operator<=>(const ObjectId&, const ObjectId&) = default;
};

// As far as the process knows (MPI 4.1, sections 3.7.3 and 3.9).
enum class RequestState : std::uint8_t { inactive, active, complete };

struct LiveObject : ObjectId {
  bool given = false;  // not the program's to free: the communicator to its parents, or a matched message
  Function maker = Function::Other;
  Handle made_on = Handle::none;  // the `comm` of the call that made it
  EventRef connection;            // the spawn, accept, connect or join that it stems from, if any

  // Of a request.
  EventRef started;
  std::uint32_t part = 0;  // which of the operations that that call started
  Handle new_comm = Handle::none;
  RequestState state = RequestState::inactive;

  const Semantics& meaning() const { return semantics(maker); }
  bool is_persistent() const { return meaning().form == Form::persistent; }
  bool is_message() const { return kind == Object::request && given; }
};

enum class ObjectChange : std::uint8_t {
  made,
  started,    // a request, also by the nonblocking call that made it
  completed,  // a request is found complete
  released,
};

// An Entry adds whatever its user keeps with each object.
template <typename Entry = LiveObject>
class LiveObjects {
 public:
  // Null for a predefined handle, and for one that names nothing. The pointer lasts until the next follow().
  Entry* find(HandleRange range, Handle handle) {
    return raw(handle) < 0 ? nullptr : ranges_[index(range)].find(handle);
  }
  Entry* request(Handle handle) { return find(HandleRange::requests, handle); }
  Entry* comm(Handle handle) { return find(HandleRange::communicators, handle); }

  // The communicator of the MPI_Comm_idup that made this request.
  Entry* comm_made_with(const LiveObject& request) {
    Entry* found = comm(request.new_comm);
    return found != nullptr && found->made == request.made ? found : nullptr;
  }

  // Visits each object that the call is passed, before it is followed. An any or some form uses what it returns.
  template <typename Visit>
  void for_each_used(const Trace& trace, const Call& call, Visit visit) {
    const auto visit_handle = [&](HandleRange range, Handle handle) {
      if (Entry* object = find(range, handle)) visit(*object);
    };
    if (semantics(call.function).quantifier == Quantifier::all || call.outcome != Outcome::returned)
      return for_each_handle_passed(trace, call, visit_handle);
    for_each_completed(trace, call, [&](Handle request) { visit_handle(HandleRange::requests, request); });
  }

  // Takes the process's next call, and shows `watch` each (change, entry) that it brings about.
  template <typename Watch>
  void follow(const Trace& trace, EventRef event, const Call& call, Watch watch) {
    const Semantics& meaning = semantics(call.function);
    if (asks_for_completion(meaning.action)) return complete(trace, call, watch);
    if (call.outcome != Outcome::returned) return;
    if (meaning.action == Action::start) return start_persistent(trace, event, call, watch);
    if (meaning.frees != Object::none || meaning.action == Action::matched_receive) {
      const HandleRange range = meaning.frees == Object::none ? HandleRange::requests : range_of(meaning.frees);
      release(range, range == HandleRange::communicators ? call.comm : call.handle, watch);
    }
    if (raw(call.made) >= 0) {
      const Object given = meaning.action == Action::matched_probe ? Object::request : Object::communicator;
      const bool is_given = meaning.makes == Object::none;
      make(call.made, {event, is_given ? given : meaning.makes}, is_given, call, watch);
    }
    if (raw(call.request) < 0) return;
    Entry& made = make(call.request, {event, Object::request}, false, call, watch);
    made.new_comm = call.made;
    // The second part of a send-receive is its receive.
    if (meaning.form != Form::persistent) start(made, event, meaning.action == Action::send_receive ? 1 : 0, watch);
  }

  void follow(const Trace& trace, EventRef event, const Call& call) {
    follow(trace, event, call, [](ObjectChange /*change*/, const Entry& /*object*/) {});
  }

  template <typename Visit>
  void for_each(Visit visit) {
    for (auto& range : ranges_) range.for_each([&](Handle /*handle*/, Entry& object) { visit(object); });
  }
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const auto& range : ranges_) range.for_each([&](Handle /*handle*/, const Entry& object) { visit(object); });
  }

 private:
  template <typename Watch>
  Entry& make(Handle handle, ObjectId id, bool given, const Call& call, Watch& watch) {
    const HandleRange range = range_of(id.kind);
    const Entry* parent = comm(call.comm);
    const EventRef inherited = parent == nullptr ? EventRef() : parent->connection;
    // A number that is given out again was released, if by a call that we did not see.
    release(range, handle, watch);
    ranges_[index(range)].set(handle, Entry());
    Entry& object = *find(range, handle);
    static_cast<ObjectId&>(object) = id;
    object.given = given;
    object.maker = call.function;
    object.made_on = call.comm;
    object.connection = connects(object.meaning().action) ? id.made : inherited;
    watch(ObjectChange::made, object);
    return object;
  }

  template <typename Watch>
  void release(HandleRange range, Handle handle, Watch& watch) {
    Entry* object = find(range, handle);
    if (object == nullptr) return;
    watch(ObjectChange::released, *object);
    ranges_[index(range)].erase(handle);
  }

  template <typename Watch>
  static void start(Entry& request, EventRef event, std::uint32_t part, Watch& watch) {
    request.started = event;
    request.part = part;
    request.state = RequestState::active;
    watch(ObjectChange::started, request);
  }

  template <typename Watch>
  void start_persistent(const Trace& trace, EventRef event, const Call& call, Watch& watch) {
    const List& items = trace.lists[call.items];
    for (std::uint32_t part = 0; part < items.size(); ++part) {
      Entry* found = request(as<Handle>(items[part]));
      if (found != nullptr && found->is_persistent()) start(*found, event, part, watch);
    }
  }

  template <typename Watch>
  void complete(const Trace& trace, const Call& call, Watch& watch) {
    const auto complete_one = [&](Handle handle) {
      Entry* found = request(handle);
      if (found == nullptr) return;
      if (semantics(call.function).variant == Variant::one_partition) return;
      if (found->state == RequestState::active) {
        found->state = RequestState::complete;
        watch(ObjectChange::completed, *found);
      }
      if (semantics(call.function).action == Action::inspect) return;
      found->state = RequestState::inactive;
      if (found->is_persistent()) return;
      // The communicator of an MPI_Comm_idup that failed was never made.
      if (call.outcome == Outcome::rejected && comm_made_with(*found) != nullptr)
        release(HandleRange::communicators, found->new_comm, watch);
      release(HandleRange::requests, handle, watch);
    };
    if (call.outcome == Outcome::returned) return for_each_completed(trace, call, complete_one);
    // A request that fails is completed all the same (MPI 3.1, 3.7.5), and the trace does not say which it was.
    if (call.outcome != Outcome::rejected || was_made_to_fail(call)) return;
    for (const std::int64_t item : trace.lists[call.items]) complete_one(as<Handle>(item));
  }

  std::array<HandleTable<Entry>, handle_range_count> ranges_;
};

}  // namespace mpirewind
