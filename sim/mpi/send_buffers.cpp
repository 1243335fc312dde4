#include "sim/mpi/send_buffers.hpp"

namespace mpirewind::mpi {

void SendBuffers::attach(const Step& step, const State& state) {
  const CommId comm = state.comms.membership(step.process, step.call.comm).comm;
  if (comm != CommId::none) of_comms_.emplace(step.process, comm);
}

void SendBuffers::store(OperationId send, Operations& operations) {
  const Operation& message = operations[send];
  std::vector<Stored>& stored = stored_[message.owner];
  // Finished messages are cleared out only when the list would grow, which keeps a send's cost constant.
  if (stored.size() == stored.capacity()) {
    std::erase_if(stored, [&](const Stored& older) {
      const bool complete = operations[older.send].complete;
      if (complete) operations.release(older.send);
      return complete;
    });
    stored.reserve(2 * stored.size());
  }
  stored.push_back({send, buffer_for(message.owner, message.comm)});
}

void SendBuffers::detach(const Step& step, State& state) {
  const CommId buffer = state.comms.membership(step.process, step.call.comm).comm;
  if (buffer == CommId::none && step.call.comm != Handle::none) return;
  std::erase_if(stored_[step.process], [&](const Stored& stored) {
    if (stored.buffer == buffer) state.await(step.event.thread, stored.send);
    return stored.buffer == buffer;
  });
  if (step.meaning.variant != Variant::flush_buffer) of_comms_.erase({step.process, buffer});
}

}  // namespace mpirewind::mpi
