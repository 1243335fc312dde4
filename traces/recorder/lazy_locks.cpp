#include "traces/recorder/lazy_locks.hpp"

namespace mpirewind::recorder {

int LazyLocks::put_off(const Invocation& call, Entry real) {
  const std::scoped_lock lock(mutex_);
  locks_.push_back({call.handle(Role::window), call.logged.fixed.send.peer, real, *call.words});
  return 0;
}

void LazyLocks::take_those_needed_by(const Invocation& call) {
  if (!call.has(Role::window)) return;
  // The mutex is held meanwhile, so that no other thread uses a lock that is still on its way.
  const std::scoped_lock guard(mutex_);
  locks_.remove_if([&](const Lock& lock) {
    const bool is_needed =
        lock.window == call.handle(Role::window) && needs_lock(*call.meaning, call.logged.fixed.send.peer, lock.target);
    if (is_needed) invoke(lock.real, lock.words);
    return is_needed;
  });
}

}  // namespace mpirewind::recorder
