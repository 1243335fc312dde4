// Wildcards that are interchangeable, as in a loop that takes one report from each rank. If no more messages can come
// than there are symmetric wildcards, each message is taken by one of them whatever the order, so one order stands for
// all n!.
#pragma once

#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

struct SymmetricWildcards {
  EventRef first;
  Position last = 0;
  Position over_at = 0;  // the call in which the last of them is matched
  std::size_t count = 1;
  std::vector<OperationId> posted;  // those that have been, the asking one first

  bool contains(const Program& program, EventRef event) const;
};

// The asking receive or probe, and those after it between which its thread does nothing that another could notice.
// Any other question stands alone.
SymmetricWildcards symmetric_wildcards_of(const Machine& machine, const Question& question);

}  // namespace mpirewind
