// The order in which the recorded run's locks were granted. No call returns it, but locks that exclude each other were
// held at different times, so it is the order of the moments just before their unlocks.
#pragma once

#include <vector>

#include "sim/program/program.hpp"

namespace mpirewind {

struct LockOrder {
  EventRef earlier;  // an unlock, or a lock that was never given back
  EventRef lock;

  friend auto operator<=>(const LockOrder&, const LockOrder&) = default;
};

// Each lock with the calls of other threads that it came after, leaving out those that follow from the rest.
std::vector<LockOrder> recorded_lock_orders(const Program& program);

}  // namespace mpirewind
