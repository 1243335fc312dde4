// Finds the calls that meet the trigger of a library's known defect. Those that exhaust a resource show as a Shortage.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "models/library.hpp"
#include "models/placement.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

struct Encounter {
  const Library* library = nullptr;
  const KnownDefect* defect = nullptr;
  EventRef event;
  std::uint32_t ranks = 0;  // in the call's communicator
  std::uint64_t cycle = 0;  // in a Forecast
};

class DefectWatch : public Observer {
 public:
  DefectWatch(const Trace& trace, std::span<const Library> libraries, const Placement& placement);

  // Whether any call of the trace could meet a trigger.
  bool is_needed() const { return !defects_.empty(); }
  // Those that the trace's calls, settings and nodes leave in question, without an event.
  const std::vector<Encounter>& defects() const { return defects_; }
  // The first in each process, in the order of the run.
  std::vector<Encounter> encounters_of(const KnownDefect* defect) const;

  void entered(const Machine& machine, EventRef event, const Call& call) override;

 private:
  std::vector<Encounter> defects_;
  std::map<std::pair<std::size_t, ProcessId>, std::uint64_t> calls_;  // that met all but `after`
  std::vector<Encounter> encounters_;
};

// Whether the call, on a communicator of the suspected size, meets the conditions that are about the call itself.
bool meets_trigger(const Program& program, const Encounter& suspected, const Call& call);

// By how many bytes the data of the call's receive type start after its lower bound.
std::int64_t shift_of_type(const Trace& trace, const Call& call);

}  // namespace mpirewind
