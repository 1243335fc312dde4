// What passes between the leaders of two groups as a call joins them, in simulated time (MPI 4.1, sections 7.6.2 and
// 11.8 to 11.9). A client asks and the server answers, and the leaders of other calls tell each other. The root of a
// spawn waits for the launcher, sends to each child's node, and waits until each child is in MPI_Init.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/mpi/machine.hpp"
#include "sim/run/timed/transfers.hpp"

namespace mpirewind {

class Bridges {
 public:
  Bridges(Machine& machine, EventQueue& events, Transfers& transfers)
      : machine_(&machine), events_(&events), transfers_(&transfers) {}

  // Has the root wait for the launcher.
  void prepare_spawn(const mpi::Step& step);
  // The leader has heard from all of its group. `then` follows once it has heard from the other side too.
  void lead(CollectiveId collective, EventQueue::Task then);
  // As Driver::paired().
  void pair(CollectiveId collective, const OtherSide& other);

  // Whether it is a child that the launcher has yet to start. Its threads are resumed then.
  bool is_unlaunched(ProcessId process) const;
  // The thread makes this call now.
  void enter(EventRef event);

 private:
  struct Leader {
    std::optional<OtherSide> other;
    EventRef call;                             // the leader's
    OperationId transfer = OperationId::none;  // the wait for the other leader
    std::size_t awaited = 0;                   // messages from the other side
    bool has_spoken = false;
    EventQueue::Task then;
  };

  struct Child {
    CollectiveId parents = CollectiveId::none;
    OperationId transfer = OperationId::none;
    bool launched = false;
  };

  EventRef leading_call(CollectiveId collective) const;
  OperationId await(Leader& side, ProcessId peer);
  void advance(CollectiveId collective);
  void speak(const Leader& side);
  void launch(ProcessId child);
  void report(ProcessId child, EventRef call);
  void send(EventRef call, ProcessId from, ProcessId to, OperationId transfer, EventQueue::Task on_arrival);
  void hear(CollectiveId collective, OperationId transfer);

  Machine* machine_;
  EventQueue* events_;
  Transfers* transfers_;
  std::map<CollectiveId, Leader> leaders_;
  std::map<ProcessId, Child> children_;  // that have yet to report
};

}  // namespace mpirewind
