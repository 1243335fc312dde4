// The order that MPI's calls put on the starts of sends and receives, kept in vector clocks (Fidge; Mattern, 1988).
// It holds for every run with the same matches, so it does not depend on the order in which the machine takes its
// steps.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

class HappensBefore : public Observer {
 public:
  using Ticks = std::vector<std::uint64_t>;

  // What a process knew at one moment. Its moments share `others` until it learns something.
  struct Clock {
    std::shared_ptr<const Ticks> others;
    ProcessId owner = ProcessId::none;
    std::uint64_t own = 0;

    std::uint64_t of(ProcessId process) const { return process == owner ? own : (*others)[index(process)]; }
    bool precedes(const Clock& later) const { return later.of(owner) >= own; }
    void add_to(Ticks& ticks) const;
  };

  explicit HappensBefore(std::size_t processes);

  // A new moment of the process, after all that it has done so far.
  Clock mark(ProcessId process);

  // Of a send or receive that is under way.
  const Clock& start_of(OperationId operation) const { return started_[index(operation)].clock; }
  // For two sends or receives that are under way.
  bool starts_before(OperationId one, OperationId other) const;

  void sent(const Machine& machine, OperationId send) override { start(machine, send); }
  void posted(const Machine& machine, OperationId receive) override { start(machine, receive); }
  void joined(const Machine& machine, CollectiveId collective, std::uint32_t member) override;
  void matched(const Machine& machine, OperationId send, OperationId receive) override;
  void probed(const Machine& machine, OperationId send, OperationId probe) override;
  void left(const Machine& machine, EventRef event, const Call& call) override;

 private:
  struct Instance {
    std::vector<Clock> entries;  // by member
    std::shared_ptr<const Ticks> of_all;
  };

  struct Started {
    Clock clock;
    Clock partner;                       // what its completion tells its owner, if it has an owner
    std::shared_ptr<Instance> instance;  // of a member's part in a collective
  };

  Started& start(const Machine& machine, OperationId operation);
  void learn_from_collective(const Machine& machine, const Operation& part, Instance& instance);

  std::vector<Clock> now_;        // by process
  std::vector<Started> started_;  // by operation
  std::map<CollectiveId, std::shared_ptr<Instance>> instances_;
};

}  // namespace mpirewind
