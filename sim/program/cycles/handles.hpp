// Which objects a call makes, uses and releases. A process uses a handle's number again once it is free, so an object
// is known by the call that made it, and HeldObjects says which object each number stands for now.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "sim/mpi/pool.hpp"
#include "traces/merged_events.hpp"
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

constexpr bool lists_requests(Action action) {
  return action == Action::start || action == Action::complete || action == Action::inspect;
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

inline constexpr std::size_t first_listed_handle = 2;

// Visits (range, handle) for `comm`, `handle` and each listed request, in that order.
template <typename Visit>
void for_each_handle_passed(const Trace& trace, const Call& call, Visit visit) {
  const Semantics& meaning = semantics(call.function);
  visit(HandleRange::communicators, call.comm);
  visit(range_of_argument(meaning), call.handle);
  if (!lists_requests(meaning.action)) return;
  for (const std::int64_t request : trace.lists[call.items]) visit(HandleRange::requests, as<Handle>(request));
}

class HeldObjects {
 public:
  struct Entry {
    EventRef made;
    std::uint32_t mark = 0;  // for the table's user
    Object object = Object::none;
    bool persistent = false;
    bool given = false;  // not the program's to free: the communicator to its parents, or a matched message
  };

  // Null for a predefined handle, and for one that names nothing.
  Entry* find(HandleRange range, Handle handle) {
    return raw(handle) < 0 ? nullptr : ranges_[index(range)].find(handle);
  }

  // Follows one call: `ended` sees each entry that it releases, and then `begun` each that it makes.
  template <typename Ended, typename Begun>
  void follow(const Trace& trace, EventRef event, const Call& call, Ended ended, Begun begun) {
    const Semantics& meaning = semantics(call.function);
    // A request that fails is completed all the same (MPI 3.1, 3.7.5).
    const bool failed_request = call.outcome == Outcome::rejected && meaning.action == Action::complete;
    if (call.outcome != Outcome::returned && !failed_request) return;
    const auto release = [&](HandleRange range, Handle handle) {
      const Entry* entry = find(range, handle);
      if (entry == nullptr) return;
      ended(*entry);
      ranges_[index(range)].erase(handle);
    };
    const auto make = [&](Handle handle, Entry made) {
      if (raw(handle) < 0) return;
      // A number that is given out again was released, if by a call that we did not see.
      release(range_of(made.object), handle);
      begun(made);
      ranges_[index(range_of(made.object))].set(handle, made);
    };
    if (meaning.action == Action::complete) {
      return for_each_completed(trace, call, [&](Handle request) {
        const Entry* entry = find(HandleRange::requests, request);
        if (entry == nullptr || entry->persistent) return;
        // The communicator of an MPI_Comm_idup that failed was never made.
        if (failed_request) release(HandleRange::communicators, trace[entry->made].call.made);
        release(HandleRange::requests, request);
      });
    }
    if (meaning.frees != Object::none || meaning.action == Action::matched_receive) {
      const HandleRange range = meaning.frees == Object::none ? HandleRange::requests : range_of(meaning.frees);
      release(range, range == HandleRange::communicators ? call.comm : call.handle);
    }
    const bool given = meaning.makes == Object::none;
    make(call.made, {.made = event, .object = object_made_by(meaning), .given = given});
    make(call.request, {.made = event, .object = Object::request, .persistent = meaning.form == Form::persistent});
  }

  template <typename Visit>
  void for_each_held(Visit visit) const {
    for (const HandleTable<Entry>& entries : ranges_) {
      entries.for_each([&](Handle /*handle*/, const Entry& entry) { visit(entry); });
    }
  }

  // What a call's `made` field stands for.
  static constexpr Object object_made_by(const Semantics& meaning) {
    if (meaning.action == Action::matched_probe) return Object::request;
    return meaning.makes == Object::none ? Object::communicator : meaning.makes;
  }

 private:
  template <typename Visit>
  static void for_each_completed(const Trace& trace, const Call& call, Visit visit) {
    const List& requests = trace.lists[call.items];
    // A call that failed does not say which it completed.
    if (semantics(call.function).quantifier == Quantifier::all || call.outcome == Outcome::rejected) {
      for (const std::int64_t request : requests) visit(as<Handle>(request));
      return;
    }
    for (const Completion& completion : trace.completions(call)) {
      if (completion.position < requests.size()) visit(as<Handle>(requests[completion.position]));
    }
  }

  std::array<HandleTable<Entry>, handle_range_count> ranges_;
};

}  // namespace mpirewind
