#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// A position among the lifetimes of one process.
enum class LifetimeId : std::uint32_t { none = UINT32_MAX };

// One object of one process, from the call that made it to the call that released it.
struct Lifetime {
  Object object = Object::none;
  bool given = false;  // see HeldObjects::Entry
  EventRef made;
  EventRef released;  // no thread if it never was
  // Apart from freeing it. For a connection to another job, the use of anything that stems from it counts too.
  EventRef last_use;
  LifetimeId connection = LifetimeId::none;  // the spawn, accept, connect or join that it stems from

  bool is_released() const { return released.thread != ThreadId::none; }
};

// Is shown each call, after it took effect: the objects passed, in the order of for_each_handle_passed() and none for
// a handle that names nothing that the process made; then those in its `made` and its `request` field.
using CallWatcher =
    std::function<void(EventRef, std::span<const LifetimeId> passed, LifetimeId made, LifetimeId request)>;

// In the order in which they were made.
std::vector<Lifetime> lifetimes_of(const Trace& trace, ProcessId process, const CallWatcher& watch = {});

}  // namespace mpirewind
