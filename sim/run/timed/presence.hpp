// Without a thread of its own, a library works only while the program is inside one of its calls. This holds what it
// has to do until then. Every process comes back to MPI or ends, so only a fault makes such a wait last.
#pragma once

#include <map>
#include <vector>

#include "sim/mpi/machine.hpp"
#include "sim/run/timed/transfers.hpp"

namespace mpirewind {

class Presence {
 public:
  Presence(const Machine& machine, EventQueue& events, Injector& injector)
      : machine_(&machine), events_(&events), injector_(&injector), polls_(machine.thread_count()) {}

  // Whether no thread of the process is inside MPI, nor about to be.
  bool is_away(ProcessId process) const;
  // At once, if it is inside and not paused. `on_stop` follows instead if it has been paused there for good.
  void when_inside(ProcessId process, EventQueue::Task task, const Transfers::Stopped& on_stop);

  // The thread makes this call now. It stays inside until its next one if the call stands for a loop of polls.
  void enter(EventRef event);
  // Does what waits for processes that are no longer away although they have entered no call. True if there was any.
  bool serve_the_rest();

 private:
  void serve(ProcessId process);

  const Machine* machine_;
  EventQueue* events_;
  Injector* injector_;
  std::vector<bool> polls_;  // by thread
  std::map<ProcessId, std::vector<EventQueue::Task>> waiting_;
};

}  // namespace mpirewind
