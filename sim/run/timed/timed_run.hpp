// The driver under which time decides. Threads compute for as long as they did when recorded, every message crosses
// the Network under the library's protocol, and a wildcard takes what arrives first unless the Strategy insists on
// something else. The run is over when nothing is due and the Strategy can free nobody.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "sim/run/run.hpp"
#include "sim/run/strategies/first_come.hpp"
#include "sim/run/timed/collective_scheduler.hpp"
#include "sim/run/timed/steady_state.hpp"

namespace mpirewind {

class TimedRun final : private Driver, private Observer {
 public:
  TimedRun(const RunSpec& spec, Network& network);

  // False if the network gave up, as when a platform file turns a link off.
  bool run();

  Machine& machine() { return machine_; }

  Duration now() const { return events_.now(); }
  TimedOutcome outcome() const;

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
    Protocols::Offer offer;  // of an eager message, only when the receiver learned of it
  };

  bool explores() const override { return strategy_->explores(); }
  bool admit(Machine& machine, EventRef event) override;
  bool finish_work(EventRef event);
  void await_times_of_faults();
  void report_progress();
  void strike(std::size_t fault);
  void kill(ProcessId process, std::size_t fault);
  bool is_stillborn(ProcessId process);
  void left(const Machine& machine, EventRef event, const Call& call) override;

  Departure depart(Machine& machine, OperationId send) override;
  bool fetch(Machine& machine, OperationId send) override;
  bool conduct(Machine& machine, CollectiveId collective, std::uint32_t member) override;
  void paired(Machine& /*machine*/, CollectiveId collective, const OtherSide& other) override {
    bridges_.pair(collective, other);
  }
  OperationId access(Machine& /*machine*/, const mpi::Step& step) override { return one_sided_.access(step); }
  void prepare(Machine& /*machine*/, const mpi::Step& step) override {
    step.meaning.action == Action::spawn ? bridges_.prepare_spawn(step) : one_sided_.prepare(step);
  }
  void conclude(Machine& /*machine*/, const mpi::Step& step) override { one_sided_.conclude(step); }
  std::optional<std::int64_t> insist(const Machine& machine, const Question& question) override;
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override;
  TimedMessage message_of(OperationId send) const;
  Protocol protocol_of(const Operation& message) const;
  EventQueue::Task release_of(OperationId send);
  void arrive(OperationId send);
  bool is_deferred(const Question& question) const;
  bool answer_deferred();
  void settle();

  const ClockSpec* clock_;
  const Program* program_;
  const Library* library_;
  const Placement* placement_;
  Strategy* strategy_;
  mutable FirstCome unbound_;  // says which questions a seed may answer, also under a witness
  std::optional<std::uint64_t> shuffle_seed_;
  Machine machine_;
  EventQueue events_;
  Injector injector_;
  Transfers transfers_;
  Presence presence_;
  Protocols protocols_;
  OneSided one_sided_;
  Bridges bridges_;
  CollectiveScheduler scheduler_;
  SteadyState steady_;
  std::vector<Approach> approaches_;
  std::vector<Flight> flights_;  // by operation
  std::vector<Casualty> casualties_;
  std::map<ProcessId, std::size_t> doomed_;  // by which fault, before they were spawned
  std::uint64_t calls_ = 0;                  // of the whole program
  std::uint64_t next_report_ = 0;
  Duration last_activity_{};
  std::uint64_t digest_ = 0;
};

}  // namespace mpirewind
