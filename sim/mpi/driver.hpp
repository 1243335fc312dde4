// The Machine knows MPI's rules and takes every step that they force. For each freedom that they leave, and for
// anything that takes time, it asks its Driver.
#pragma once

#include <cstdint>
#include <optional>

#include "sim/mpi/freedom.hpp"
#include "sim/mpi/operation.hpp"

namespace mpirewind {

class Machine;
namespace mpi {
struct Step;
}

struct Departure {
  bool buffered = false;  // the send completes now. Only asked of standard and ready sends
  bool arrived = false;   // the data is at the receiver now
};

// What a spawn, an accept, a connect, a join or MPI_Intercomm_create joins its group to. Neither, if the trace lacks
// it.
struct OtherSide {
  CollectiveId collective = CollectiveId::none;
  JobId children = JobId::none;
};

// A driver may call the machine's commands from inside any of these, but not run().
class Driver {
 public:
  virtual ~Driver() = default;

  // Whether the machine is to offer every freedom. If not, each thread makes its calls in their recorded order, and
  // polls, batches and cancels come out as recorded where they can. It is asked once, when the machine is made.
  virtual bool explores() const { return false; }

  // Before each call. False holds the thread until Machine::resume(), after which it is asked again.
  virtual bool admit(Machine& /*machine*/, EventRef /*event*/) { return true; }

  // A message starts. If it has not arrived, the driver may move it now and call Machine::deliver(), or wait for
  // fetch(). A send that is not buffered completes when its message is matched and has arrived, or on complete().
  virtual Departure depart(Machine& machine, OperationId send) = 0;

  // A message that has not arrived was matched. True if it is there now; otherwise Machine::deliver() follows.
  virtual bool fetch(Machine& /*machine*/, OperationId /*send*/) { return true; }

  // A member entered a collective. True if the driver will Machine::dismiss() it. Otherwise it leaves once all have
  // entered, or when it is dismissed before that.
  virtual bool conduct(Machine& /*machine*/, CollectiveId /*collective*/, std::uint32_t /*member*/) { return false; }

  // A full collective has found its other side. Two collectives that find each other are told of once.
  virtual void paired(Machine& /*machine*/, CollectiveId /*collective*/, const OtherSide& /*other*/) {}

  // A Put, a Get or the like starts. The transfer that its request stands for, or none if that is complete.
  virtual OperationId access(Machine& /*machine*/, const mpi::Step& /*step*/) { return OperationId::none; }

  // A spawn, or a call that locks, unlocks, flushes, completes or waits on a window, is about to take effect, or about
  // to return. It first waits for the transfers that these pass to Machine::await().
  virtual void prepare(Machine& /*machine*/, const mpi::Step& /*step*/) {}
  virtual void conclude(Machine& /*machine*/, const mpi::Step& /*step*/) {}

  // The only answer that choose() would accept to a sender question, if there is just one. The question has no options
  // yet. Saying so spares the machine from listing every sender.
  virtual std::optional<std::int64_t> insist(const Machine& /*machine*/, const Question& /*question*/) {
    return std::nullopt;
  }

  // The answer, which must be one of the options, or nothing to leave the question open. It is asked again when its
  // options grow or one of their messages arrives, and Machine::open_questions() lists it meanwhile.
  virtual std::optional<std::int64_t> choose(const Machine& machine, const Question& question) = 0;
};

// Watches the machine's steps and changes nothing.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void entered(const Machine& /*machine*/, EventRef /*event*/, const Call& /*call*/) {}
  virtual void left(const Machine& /*machine*/, EventRef /*event*/, const Call& /*call*/) {}
  virtual void sent(const Machine& /*machine*/, OperationId /*send*/) {}
  // No receive took the message at once, so it waits at its receiver.
  virtual void queued(const Machine& /*machine*/, OperationId /*send*/) {}
  virtual void matched(const Machine& /*machine*/, OperationId /*send*/, OperationId /*receive*/) {}
  virtual void posted(const Machine& /*machine*/, OperationId /*receive*/) {}
  virtual void probed(const Machine& /*machine*/, OperationId /*send*/, OperationId /*probe*/) {}
  virtual void joined(const Machine& /*machine*/, CollectiveId /*collective*/, std::uint32_t /*member*/) {}
  virtual void job_started(const Machine& /*machine*/, JobId /*job*/, EventRef /*spawn*/) {}
};

}  // namespace mpirewind
