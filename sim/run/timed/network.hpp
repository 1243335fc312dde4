// All that a replay needs of SimGrid: a clock, timers, and transfers that take as long as SMPI says. Matching,
// protocols, processes and faults stay on this side of it.
//
// It is implemented by a module that is loaded on demand, since SimGrid and the libraries behind it take longer to
// load than `check` takes to run. The module calls nothing of ours but through this interface.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/fabric.hpp"
#include "traces/error.hpp"
#include "traces/limits.hpp"

namespace mpirewind {

// One of SMPI's ranks. It carries the messages of one process, or of several on one node.
enum class Lane : std::uint32_t {};

struct NetworkPlan {
  Fabric fabric;
  std::vector<std::uint32_t> layout;      // from layout_of()
  std::vector<std::string> hosts;         // a platform file's hosts are taken by these names if it has them all
  std::vector<std::uint32_t> lane_hosts;  // for each lane, a position in `hosts`
  std::vector<std::size_t> processes;     // that each host has at once
};

// Nanoseconds in 64 bits end soon after this, so a run is refused and not cut to fit.
inline void require_countable(std::chrono::duration<double> time) {
  if (!(time <= trace_limits::time))
    throw InputError("the simulated run would take more than 73 years; its sizes, latencies or factors are too large");
}

class Network {
 public:
  // Each returns whether the simulation is to go on, which it can only if a transfer or a timer is pending.
  class Listener {
   public:
    virtual ~Listener() = default;

    virtual bool started() = 0;
    virtual bool arrived(std::uint32_t transfer) = 0;
    virtual bool rang(std::uint32_t timer) = 0;
  };

  virtual ~Network() = default;

  // False if SimGrid ran out of events while the listener still wanted some, as when a platform file turns a link off.
  virtual bool run(Listener& listener) = 0;

  // These are for the listener to call.
  virtual double seconds() const = 0;
  virtual void transfer(Lane from, Lane to, Bytes size, std::uint32_t number) = 0;
  virtual void set_timer(Duration delay, std::uint32_t number) = 0;
};

// Loads the module, so that the processes forked afterwards need not.
void load_smpi();

// SimGrid allows one engine in the life of a process and cannot take it down in mid-run, so this may be called once,
// and the network lasts until the process ends. See ChildProcess.
Network& open_network(const NetworkPlan& plan);

}  // namespace mpirewind

// The module's entry point.
extern "C" mpirewind::Network* mpirewind_open_smpi(const mpirewind::NetworkPlan& plan);
