// Follows what each process, each node and the whole run holds while a machine runs, counts that against the ceilings
// of one or more libraries, and notes where each is first exceeded.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "models/limits.hpp"
#include "models/placement.hpp"
#include "replay/analysis/resources/resource_usage.hpp"
#include "replay/diagnosis/remarks.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Whose holdings: a process's, a node's, or the run's.
struct Holder {
  Scope scope = Scope::process;
  std::uint32_t number = 0;

  friend auto operator<=>(const Holder&, const Holder&) = default;
};

// A call that makes a holder hold more. For an unexpected message it is the send, and the holder is the receiver.
struct Demand {
  EventRef event;
  Holder holder;
  Holdings held;  // with what the call asks for
};

// Whether it is the start of the first job.
bool is_launch(const Demand& demand);

// A ceiling that is exceeded, in the calls of a run or in a later repetition of one.
struct Shortage {
  Ceiling ceiling;
  Demand demand;
  std::optional<std::uint64_t> cycle;  // in a Forecast: counted from 1, and nothing outside the cycles
  bool ahead = false;
  std::optional<FailsWithin> range;  // if what lies ahead is not exact
  bool accelerates = false;
};

class HoldingsWatch : public Observer {
 public:
  // The first library says which messages carry their data ahead of their receive.
  HoldingsWatch(const Trace& trace, std::span<const Library> libraries, const Placement& placement);

  void on_demand(std::function<void(const Demand&)> listener) { listener_ = std::move(listener); }
  // From now on, also where no ceiling needs it yet.
  void count_messages() { counts_messages_ = true; }
  // Takes up a ceiling that has been set or lowered during the run.
  void reconsider(const Ceiling& ceiling);
  // The first for each ceiling and holder, in the order of the run.
  const std::vector<Shortage>& shortages() const { return shortages_; }

  void entered(const Machine& machine, EventRef event, const Call& call) override;
  void left(const Machine& machine, EventRef event, const Call& call) override;
  void queued(const Machine& machine, OperationId send) override;
  void matched(const Machine& machine, OperationId send, OperationId receive) override;
  void job_started(const Machine& machine, JobId job, EventRef spawn) override;

 private:
  // A ceiling cannot be exceeded while the most of each holding so far stays within it, which spares most checks.
  struct Tally {
    Holdings held;  // apart from a process's ResourceUsage
    Holdings most;
    std::vector<Ceiling> unmet;
    bool at_risk = false;
  };

  struct ProcessTally {
    Tally tally;
    ResourceUsage usage;
  };

  Tally new_tally(Scope scope) const;
  ProcessTally& tally_of(ProcessId process);
  Tally& tally_of(Holder host);
  // Its node and the run.
  std::array<Holder, 2> hosts_of(ProcessId process) const;
  void demand(Tally& tally, const Demand& demand);
  void demand_of_process(ProcessId process, EventRef event, Holdings more);
  void demand_unstarted_children(ProcessId root, EventRef event, const Call& call);
  void start(JobId job, EventRef cause);
  void end(ProcessId process);

  const Trace* trace_;
  const Library* library_;
  const Placement* placement_;
  std::vector<Ceiling> ceilings_;
  bool counts_messages_;
  std::vector<std::unique_ptr<ProcessTally>> processes_;  // from the first call to MPI_Finalize
  std::map<Holder, Tally> hosts_;
  std::map<std::pair<JobId, Holder>, std::uint32_t> living_;  // processes
  std::vector<std::optional<Bytes>> queued_;                  // by operation
  std::function<void(const Demand&)> listener_;
  std::vector<Shortage> shortages_;
};

}  // namespace mpirewind
