// Makes a standard send synchronous or buffered, both of which MPI 3.1, 3.4 allows it to be. Buffering uses memory of
// our own, since the attached buffer is the program's.
#pragma once

#include <list>
#include <mutex>
#include <vector>

#include "traces/force_plan.hpp"
#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

class ForcedSends {
 public:
  static bool can_force(const Invocation& call, SendRule rule);
  int perform(const Invocation& call, SendRule rule);
  // Before MPI_Finalize. Messages that are still on their way keep their buffers for ever.
  void finish();

 private:
  struct Copy {
    std::vector<char> bytes;
    Word request = 0;
  };

  int send_copy(const Invocation& call, SendRule rule, Copy& copy);
  int send_buffered(const Invocation& call);

  std::mutex mutex_;
  std::list<Copy> pending_;
};

}  // namespace mpirewind::recorder
