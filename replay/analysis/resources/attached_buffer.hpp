// The buffers that MPI_Bsend copies into: a process's, and those of its sessions and communicators. A message takes its
// size and MPI_BSEND_OVERHEAD until it would have completed as a standard send. MPI_BUFFER_AUTOMATIC has room for any
// number (MPI 4.1, section 3.6).
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "replay/diagnosis/causes.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

class AttachedBuffers : public Observer {
 public:
  using Listener = std::function<void(const BufferUse&)>;

  // `overhead` is that of the library which the program was built with, since the program sized its buffer by it.
  explicit AttachedBuffers(Bytes overhead, Listener listener = {})
      : overhead_(overhead), listener_(std::move(listener)) {}

  // The first of each process.
  const std::vector<BufferUse>& overflows() const { return overflows_; }
  // The first send of each thread that the library refused, if its buffer could have been full.
  const std::vector<BufferUse>& refusals() const { return refusals_; }

  // How its buffer would stand with the message of this call, which is not a start, added.
  BufferUse use_with(const Machine& machine, EventRef send);
  bool are_empty(const Machine& machine, ProcessId process);

  void entered(const Machine& machine, EventRef event, const Call& call) override;
  void sent(const Machine& machine, OperationId send) override;
  void matched(const Machine& machine, OperationId send, OperationId receive) override;

 private:
  struct Stored {
    EventRef origin;
    Bytes size;
  };

  struct Buffer {
    EventRef attach;
    Bytes room;
    Bytes taken;
    std::map<OperationId, Stored> stored;
  };

  Buffer& buffer_for(const Machine& machine, ProcessId process, CommId comm);
  BufferUse use_with(const Machine& machine, Buffer& buffer, EventRef send, Bytes size) const;
  static void forget(Buffer& buffer, OperationId send);
  static void forget_completed(const Machine& machine, Buffer& buffer);

  Bytes overhead_;
  Listener listener_;
  std::map<ProcessId, std::map<CommId, Buffer>> buffers_;
  std::set<ProcessId> overflowed_;
  std::set<ThreadId> refused_;
  std::vector<BufferUse> overflows_;
  std::vector<BufferUse> refusals_;
};

bool is_refused_buffered_send(const Call& call);
// Whether the trace has buffered sends, and would show their buffer.
bool uses_attached_buffer(const Trace& trace);

}  // namespace mpirewind
