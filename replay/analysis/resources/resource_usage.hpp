// What one process holds of MPI's objects, followed from call to call.
#pragma once

#include <vector>

#include "sim/program/growth/held_objects.hpp"

namespace mpirewind {

class ResourceUsage {
 public:
  void follow(const Trace& trace, EventRef event, const Call& call);

  const Holdings& held() const { return held_; }
  // Those that are the program's to release, by the call that made them.
  std::vector<HeldResource> items() const;

 private:
  HeldObjects objects_;
  Holdings held_;
};

// Whether the call takes anything of its process, or would have if it had returned.
bool acquires(const Call& call);
Holdings acquired_by(const Call& call);

}  // namespace mpirewind
