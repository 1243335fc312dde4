// The traffic of windows in simulated time. All that one origin has under way to one target of a window is a stream,
// and a call that synchronises waits until its streams are empty (MPI 4.1, section 12.5).
//
// A Put sends its data, a Get asks and is sent the data, and a call that does both sends and is sent. A lock is asked
// for and granted. An unlock, and a flush of what was written, follow the data and are acknowledged. MPI_Win_lock_all
// sends nothing, as its locks can go with the accesses. The signals of post and complete are the machine's messages.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "models/library.hpp"
#include "sim/run/timed/presence.hpp"

namespace mpirewind {

// Whether the time of this call is that of its traffic here, and not the recorded one.
bool has_window_traffic(const Call& call);

class OneSided {
 public:
  OneSided(Machine& machine, Transfers& transfers, Presence& presence, const Library& library,
           const Placement& placement)
      : machine_(&machine), transfers_(&transfers), presence_(&presence), library_(&library), placement_(&placement) {}

  // As Driver's.
  OperationId access(const mpi::Step& step);
  void prepare(const mpi::Step& step);
  void conclude(const mpi::Step& step);

  // Has a fence or MPI_Win_free wait for all that its process sends or is sent on the window, and `then` follow.
  void end_epoch(EventRef call, CommId window, const EventQueue::Task& then);

 private:
  struct Route {
    CommId window = CommId::none;
    ProcessId origin = ProcessId::none;
    ProcessId target = ProcessId::none;

    friend auto operator<=>(const Route&, const Route&) = default;
  };

  // A message to the target, one from it, or the one and then the other.
  struct Exchange {
    EventRef call;
    std::optional<Bytes> there;
    std::optional<Bytes> back;
    OperationId request = OperationId::none;
  };

  struct Stream {
    OperationId transfer = OperationId::none;  // while it is not empty
    std::uint32_t moving = 0;
    std::list<Exchange> queued;
    bool uses_buffers = false;  // of the origin, which it could not copy
    bool unconfirmed = false;   // the origin does not know that all has been written
    std::vector<EventQueue::Task> on_empty;
  };

  const Channel& channel_of(const Route& route) const {
    return library_->channel(placement_->transport(route.origin, route.target));
  }
  bool has_handshakes(const Route& route) const { return route.origin != route.target && channel_of(route).handshakes; }
  std::optional<Route> route_of(const mpi::Step& step) const;
  std::vector<Route> streams_of(const mpi::Step& step) const;
  std::vector<Route> streams_from(CommId window, ProcessId origin) const;
  std::vector<Route> streams_to(CommId window, ProcessId target) const;
  Exchange exchange_for(const mpi::Step& step, const Route& route) const;

  Stream& open(const Route& route, EventRef call);
  void post(const Route& route, const Exchange& exchange);
  void start(const Route& route, const Exchange& exchange);
  TimedMessage message_of(const Route& route, const Exchange& exchange, bool back) const;
  void finish(const Route& route, OperationId request);
  // False if the stream is empty, and `then` does not follow.
  bool await(EventRef call, const Route& route, const EventQueue::Task& then = {});
  void confirm(const Route& route);

  Machine* machine_;
  Transfers* transfers_;
  Presence* presence_;
  const Library* library_;
  const Placement* placement_;
  std::map<Route, Stream> streams_;                              // that are not empty, or unconfirmed
  std::set<std::tuple<CommId, ProcessId, ProcessId>> incoming_;  // window, target and origin of those not empty
};

}  // namespace mpirewind
