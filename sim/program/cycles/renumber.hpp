#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "sim/program/cycles/handles.hpp"
#include "sim/program/cycles/plan.hpp"
#include "sim/program/cycles/splice.hpp"

namespace mpirewind {

// Which of the new cycles a call is written for: a copy, or with nothing the recorded one itself.
using CopyNumber = std::optional<std::uint64_t>;

// Gives the objects of one process their handles in the spliced trace. Each thread's calls come in their new order.
class Renumberer {
 public:
  Renumberer(const Trace& source, Trace& target, const ProcessPlan& plan, const Splice& splice)
      : source_(&source), target_(&target), plan_(&plan), splice_(&splice), handles_(plan.object_count()) {}

  Call renumber(EventRef event, Call call, CopyNumber copy);

  // For a call that gathers the requests of many cycles: one more that does the same for their copies, if it has any.
  std::optional<Call> gather_copies(EventRef event, const Call& call);

 private:
  Handle& handle_of(LifetimeId object, CopyNumber copy);
  Handle look_up(const Mention& mention, const PlannedCall& call, CopyNumber copy);
  Handle make(LifetimeId object, CopyNumber copy);
  Handle fresh(HandleRange range) { return as<Handle>(next_[index(range)]++); }
  void release(const PlannedObject& object, Handle handle);

  const Trace* source_;
  Trace* target_;
  const ProcessPlan* plan_;
  const Splice* splice_;
  std::vector<std::vector<Handle>> handles_;  // for each object: the recorded one's, and then its copies'
  std::map<StatementId, std::vector<Handle>> by_recency_;
  std::array<std::int32_t, handle_range_count> next_{raw(Handle::self) + 1};
  // Only the thread that released a number takes it again, since threads keep no fixed order.
  std::map<std::pair<ThreadId, HandleRange>, std::vector<Handle>> free_;
};

}  // namespace mpirewind
