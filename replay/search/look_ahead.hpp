// What could reach an open wildcard before it is matched, however the rest of the run is ordered and buffered. A copy
// of the machine runs on, with every wait ending as early as it could under any answers. No message is used up by a
// wildcard, so the copy sends at least what any real continuation sends.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

struct FutureMessages {
  bool known = false;  // false if they depend on how the program reacts, or lie too far ahead
  std::size_t count = 0;
  std::vector<ProcessId> senders;  // sorted
  std::uint64_t steps = 0;         // spent on finding out
};

// For the first of these receives or probes, while all of them stay unmatched.
FutureMessages look_ahead(const Machine& machine, std::span<const OperationId> unmatched, std::uint64_t steps_max);

struct FutureTurns {
  bool may_stray = false;  // the loop could end or meet a message that is not its own, or that is unknown
  std::uint64_t steps = 0;
};

// For an event loop that takes every branch but this one.
FutureTurns look_ahead(const Machine& machine, const Choice& held_back, std::uint64_t steps_max);

}  // namespace mpirewind
