#pragma once

#include <functional>

#include "sim/mpi/driver.hpp"

namespace mpirewind {

// An Observer of a timed replay. That runs in a forked child, so a watcher can hand on what it sees only through a
// file.
class Watcher : public Observer {
 public:
  // Before the first step. `trace` is the one that is replayed, and `now` gives the simulated time.
  virtual void begin(const Trace& trace, std::function<Duration()> now) = 0;
  // After the last step, however the run ended.
  virtual void end() = 0;
};

}  // namespace mpirewind
