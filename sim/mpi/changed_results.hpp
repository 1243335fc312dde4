// What happens when a thread sees a status that differs from the recorded one: the run's fidelity drops, and the
// arguments that follow that status take the new value.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

class ChangedResults {
 public:
  // The call returns this operation, and with it its status.
  void note_status(const Step& step, const Operation& operation, State& state);
  bool empty() const { return by_thread_.empty(); }
  // Gives the arguments of this call that are bound to a changed result their new values.
  void rebind(EventRef event, Call& call, const Program& program);
  std::uint64_t fingerprint(const Threads& threads) const;

 private:
  struct Changed {
    Position result = 0;
    Position last_use = 0;
    Status actual;
  };

  std::map<ThreadId, std::vector<Changed>> by_thread_;  // while later arguments follow them
};

}  // namespace mpirewind::mpi
