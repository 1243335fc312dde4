#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "traces/units.hpp"

namespace mpirewind {

// Gives out the lowest free number, so that each turn of a loop makes the same calls.
class RequestNumbers {
 public:
  Handle take() {
    if (free_.empty()) return as<Handle>(used_++);
    const Handle lowest = free_.top();
    free_.pop();
    return lowest;
  }
  void give_back(Handle request) { free_.push(request); }
  // No number that has been given out will be again.
  void retire_used() { free_ = {}; }

 private:
  std::priority_queue<Handle, std::vector<Handle>, std::greater<>> free_;
  std::int32_t used_ = 0;
};

}  // namespace mpirewind
