// The buffers that a process attaches for MPI_Bsend. A message stays in its buffer until it would complete as a
// standard send, and detaching the buffer waits for that (MPI 3.1, section 3.6).
#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

class SendBuffers {
 public:
  // The buffer that a send on `comm` goes into: that communicator's own, or none for the process's (MPI 4.1, section
  // 3.6).
  CommId buffer_for(ProcessId process, CommId comm) const {
    return of_comms_.contains({process, comm}) ? comm : CommId::none;
  }

  void attach(const Step& step, const State& state);
  // The buffer holds the send in place of its caller.
  void store(OperationId send, Operations& operations);
  // Has a detach or a flush wait for the messages in its buffer.
  void detach(const Step& step, State& state);

 private:
  struct Stored {
    OperationId send = OperationId::none;
    CommId buffer = CommId::none;
  };

  std::set<std::pair<ProcessId, CommId>> of_comms_;
  std::map<ProcessId, std::vector<Stored>> stored_;
};

}  // namespace mpirewind::mpi
