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

  // A process's threads order their calls by means that the trace does not show. With a clock for each process they are
  // taken to keep their recorded order, so what is unordered surely is. With one for each thread, the first is only
  // taken to start the others, and to have joined those that have ended when it enters a collective.
  enum class Unit : std::uint8_t { process, thread };

  // What one unit knew at one moment. Its moments share `others` until it learns something.
  struct Clock {
    std::shared_ptr<const Ticks> others;
    std::size_t owner = 0;
    std::uint64_t own = 0;

    std::uint64_t of(std::size_t unit) const { return unit == owner ? own : (*others)[unit]; }
    bool precedes(const Clock& later) const { return later.of(owner) >= own; }
    void add_to(Ticks& ticks) const;
    void learn(const Clock& other);
  };

  HappensBefore(const Trace& trace, Unit unit);

  // A new moment of the thread, after all that it has done so far.
  Clock mark(ThreadId thread);
  // With a clock for each process.
  const Clock& now(ProcessId process) const { return now_[index(process)]; }

  // Of a send or receive that is under way.
  const Clock& start_of(OperationId operation) const { return started_[index(operation)].clock; }
  // For two sends or receives that are under way.
  bool starts_before(OperationId one, OperationId other) const;

  void entered(const Machine& machine, EventRef event, const Call& call) override;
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
    Clock partner;                       // what its completion tells its owner, if anything
    std::shared_ptr<Instance> instance;  // of a member's part in a collective
  };

  Started& start(const Machine& machine, OperationId operation);
  void learn_from_collective(const Machine& machine, const Operation& part, Instance& instance, Clock& clock);
  Clock& clock_of(ThreadId thread) {
    return now_[unit_ == Unit::thread ? index(thread) : index((*trace_)[thread].process)];
  }

  const Trace* trace_;
  Unit unit_;
  std::vector<Clock> now_;        // by unit
  std::vector<Started> started_;  // by operation
  std::map<CollectiveId, std::shared_ptr<Instance>> instances_;
};

}  // namespace mpirewind
