// The one way to run a program: a RunSpec goes in, and a RunOutcome comes out. A post-mortem, a what-if and a witness
// differ only in the strategy, the library and the clock.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sim/run/timed/lanes.hpp"
#include "sim/run/timed/transfers.hpp"
#include "sim/run/untimed_driver.hpp"

namespace mpirewind {

// An Observer of a timed replay. That runs in a forked child, so what a watcher sees gets out only through a file or
// the child's result.
class Watcher : public Observer {
 public:
  // Before the first step. `trace` is the one that is replayed, and `now` gives the simulated time.
  virtual void begin(const Trace& trace, std::function<Duration()> now) = 0;
  // After the last step, however the run ended.
  virtual void end() = 0;
  // For a run that may skip: what has happened since mark() happens so many more times, unseen. `thread` is in the
  // same place at both.
  virtual void mark(ThreadId /*thread*/) {}
  virtual void repeat(ThreadId /*thread*/, std::uint64_t /*times*/) {}
};

// Puts a run inside SMPI. SimGrid's engine starts once in the life of a process, so such a run needs a ChildProcess.
struct ClockSpec {
  const LanePlan& lanes;
  std::vector<Fault> faults;
  std::uint64_t seed = 0;
  // Leaves about half of the questions open for as long as anything else can move, and then answers them by the seed.
  bool shuffles = false;
  std::function<void(const std::string&)> on_ceiling;  // is told of each ceiling that a fault lowers, as NAME=N
  std::vector<Watcher*> watchers;
  std::optional<std::uint64_t> skips_after;  // so many rounds of a recounted loop, if it is steady; see SteadyState
  // Called now and then with the share of the calls that are made. False ends the run there.
  std::function<bool(double)> progress;
};

struct RunSpec {
  const Program& program;
  Strategy& strategy;
  LibraryBehaviour library;  // with a clock, that of a model
  std::vector<Observer*> observers;
  std::optional<ClockSpec> clock;
  const Machine* from = nullptr;  // without a clock: goes on from a copy of this, at the program's scale
};

// A process that a fault has killed, or stopped for good.
struct Casualty {
  ProcessId process = ProcessId::none;
  std::size_t fault = 0;
  Duration time{};
  EventRef event;       // the call that it was in, or else the one that it had yet to make
  bool inside = false;  // which of the two
};

struct TimedOutcome {
  Duration last_activity{};  // when a call was last entered or left, or a process died
  std::uint64_t digest = 0;  // of when each call was entered and left, and of each message and its arrival
  std::vector<Fault> faults;
  std::vector<FaultState> fault_states;
  std::vector<UndeliveredTransfer> undelivered;
  std::vector<Casualty> casualties;
  std::uint64_t skipped_cycles = 0;
  bool interrupted = false;
};

// The program must outlive it.
struct RunOutcome {
  Machine machine;  // as it stopped
  std::optional<TimedOutcome> timed;
};

// Throws InputError if SimGrid gives up, as when a platform file turns a link off.
RunOutcome run(const RunSpec& spec);

}  // namespace mpirewind
