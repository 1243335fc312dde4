// Makes a standard send synchronous or buffered, both of which MPI 3.1, 3.4 allows it to be, and splits a blocking send
// into a start and a wait. Buffering uses memory of our own, since the attached buffer is the program's.
#pragma once

#include <list>
#include <mutex>
#include <vector>

#include "traces/force_plan.hpp"
#include "traces/recorder/invocation.hpp"

namespace mpirewind::recorder {

class ForcedSends {
 public:
  struct Started {
    std::vector<char> copy;
    Word request = 0;
  };

  static bool can_force(const Invocation& call, SendRule rule);
  // In place of a call that makes a request.
  int make_request(const Invocation& call, SendRule rule);

  // In place of a blocking call: start(), then receive_half() if it has one, then a wait for the request.
  static bool can_split(const Invocation& call, SendRule rule);
  int start(const Invocation& call, SendRule rule, Started& started);
  static int receive_half(const Invocation& call);

  // Before MPI_Finalize. Messages that are still on their way keep their buffers for ever.
  void finish();

 private:
  int send_buffered(const Invocation& call, Word request);

  std::mutex mutex_;
  std::list<Started> pending_;
};

}  // namespace mpirewind::recorder
