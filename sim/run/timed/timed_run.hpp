// The driver under which time decides. Threads compute for as long as they did when recorded, every message crosses
// the Network under the library's protocol, and a wildcard takes what arrives first unless the Steering insists on
// something else. The run is over when nothing is due and the Steering can free nobody.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "sim/run/steering.hpp"
#include "sim/run/timed/collective_scheduler.hpp"

namespace mpirewind {

struct TimedSetup {
  const Program& program;
  const Library& library;
  const Placement& placement;
  const std::vector<Lane>& lanes;  // of each process
  std::vector<Fault> faults;
  std::uint64_t seed = 0;
  // Leaves about half of the questions open for as long as anything else can move, and then answers them by the seed.
  bool shuffles = false;
};

// A process that a fault has killed, or stopped for good.
struct Casualty {
  ProcessId process = ProcessId::none;
  std::size_t fault = 0;
  Duration time{};
  EventRef event;       // the call that it was in, or else the one that it had yet to make
  bool inside = false;  // which of the two
};

class TimedRun final : private Driver, private Observer {
 public:
  TimedRun(const TimedSetup& setup, Steering& steering, Network& network);

  // Is told of each ceiling that a fault lowers, as NAME=N.
  void on_ceiling(std::function<void(const std::string&)> listener) { ceiling_listener_ = std::move(listener); }

  // False if the network gave up, as when a platform file turns a link off.
  bool run();

  Machine& machine() { return machine_; }
  const Machine& machine() const { return machine_; }
  Duration now() const { return events_.now(); }
  // When a call was last entered or left, or a process died.
  Duration last_activity() const { return last_activity_; }
  // Of when each call was entered and left, and of each of the program's messages and its arrival.
  std::uint64_t digest() const { return digest_; }

  const Injector& injector() const { return injector_; }
  const std::vector<Stranded>& stranded() const { return transfers_.stranded(); }
  const std::vector<Casualty>& casualties() const { return casualties_; }

 private:
  // A thread's way to its next call.
  struct Approach {
    enum class Stage : std::uint8_t { fresh, computing, at_the_call };

    Stage stage = Stage::fresh;
    Duration since{};
    Duration work{};
    Duration unmodelled{};  // the recorded time inside the previous call, if the model has none for it
  };

  struct Flight {
    Protocol protocol = Protocol::eager;
    FinishTime clearance;
    std::optional<Duration> known_at;  // to the receiver
  };

  // An eager send that returns when its receiver next enters MPI.
  struct Unacknowledged {
    OperationId send = OperationId::none;
    EventRef origin;
  };

  // timed_threads.cpp
  bool admit(Machine& machine, EventRef event) override;
  bool finish_work(EventRef event);
  void strike(std::size_t fault);
  void kill(ProcessId process, std::size_t fault);
  bool is_stillborn(ProcessId process);
  void left(const Machine& machine, EventRef event, const Call& call) override;

  // timed_run.cpp
  Departure depart(Machine& machine, OperationId send) override;
  bool fetch(Machine& machine, OperationId send) override;
  bool conduct(Machine& machine, CollectiveId collective, std::uint32_t member) override;
  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) override;
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override;
  TimedMessage message_of(OperationId send) const;
  void move(OperationId send);
  bool is_away(ProcessId process) const;
  void acknowledge(ProcessId process);
  bool is_deferred(const Question& question) const;
  bool answer_deferred();
  void settle();

  const Program* program_;
  const Library* library_;
  const Placement* placement_;
  Steering* steering_;
  Steering unbound_{Steering::Mode::what_if};  // says which questions a seed may answer, also under a witness
  std::optional<std::uint64_t> shuffle_seed_;
  Machine machine_;
  EventQueue events_;
  Injector injector_;
  Transfers transfers_;
  CollectiveScheduler scheduler_;
  std::vector<Approach> approaches_;
  std::vector<Flight> flights_;                              // by operation
  std::vector<std::vector<Unacknowledged>> unacknowledged_;  // by receiver
  std::vector<Casualty> casualties_;
  std::map<ProcessId, std::size_t> doomed_;  // by which fault, before they were spawned
  std::function<void(const std::string&)> ceiling_listener_;
  Duration last_activity_{};
  std::uint64_t digest_ = 0;
};

}  // namespace mpirewind
