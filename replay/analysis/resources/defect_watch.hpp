// Finds the calls that meet the trigger of a library's known defect. Those that exhaust a resource are the Ledger's.
#pragma once

#include <map>
#include <vector>

#include "models/library.hpp"
#include "models/placement.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

struct Encounter {
  const KnownDefect* defect = nullptr;
  EventRef event;
  std::uint32_t ranks = 0;  // in the call's communicator
};

class DefectWatch : public Observer {
 public:
  DefectWatch(const Trace& trace, const Library& library, const Placement& placement);

  // Whether any call of the trace could meet a trigger.
  bool is_needed() const { return !defects_.empty(); }
  // Those that the trace's calls, settings and nodes leave in question.
  const std::vector<const KnownDefect*>& defects() const { return defects_; }
  // The first of each defect in each process, in the order of the run.
  const std::vector<Encounter>& encounters() const { return encounters_; }

  void entered(const Machine& machine, EventRef event, const Call& call) override;

 private:
  const Library* library_;
  std::vector<const KnownDefect*> defects_;
  std::map<std::pair<std::size_t, ProcessId>, std::uint64_t> calls_;  // that met all but `after`
  std::vector<Encounter> encounters_;
};

// Whether the call, on a communicator of so many ranks, meets the conditions that are about the call itself.
bool meets(const Trigger& trigger, const Library& library, const Program& program, const Call& call,
           std::uint32_t ranks);

// By how many bytes the data of the call's receive type start after its lower bound.
std::int64_t shift_of_type(const Trace& trace, const Call& call);

}  // namespace mpirewind
