// What one process holds of MPI's objects, followed from call to call.
#pragma once

#include <map>
#include <vector>

#include "models/resources.hpp"
#include "sim/program/cycles/handles.hpp"

namespace mpirewind {

struct HeldResource {
  Holding holding = Holding::communicator;
  EventRef made;
};

class ResourceUsage {
 public:
  void follow(const Trace& trace, EventRef event, const Call& call);

  const Holdings& held() const { return held_; }
  // Those that are the program's to release, by the call that made them.
  std::vector<HeldResource> items() const;

 private:
  void follow_connection(EventRef event, const Call& call, const Semantics& meaning);

  HeldObjects objects_;  // a communicator is marked with the connection that it stems from
  Holdings held_;
  std::map<std::uint32_t, EventRef> connections_;
  std::uint32_t last_connection_ = 0;
  std::uint32_t inherited_ = 0;  // the mark for what the present call makes
};

// Whether the call takes anything of its process, or would have if it had returned.
bool acquires(const Call& call);
Holdings acquired_by(const Call& call);

// The call that gives back what `acquirer` took.
std::string_view releaser_of(Holding holding, const Call& acquirer);

}  // namespace mpirewind
