#include "sim/mpi/operations.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind::mpi {

OperationId Operations::find_incomplete(std::span<const OperationId> among, EventRef origin, std::uint32_t part) const {
  const auto found = std::ranges::find_if(among, [&](OperationId id) {
    return pool_[id].origin == origin && pool_[id].part == part && !pool_[id].complete;
  });
  return found == among.end() ? OperationId::none : *found;
}

void Operations::rescale(const Program& program) {
  for (std::size_t slot = 0; slot < pool_.slots(); ++slot) {
    Operation& operation = pool_[as<OperationId>(slot)];
    operation.size = program.scaled(operation.recorded_size);
  }
}

// A sum, since the order in the pool depends on the path. It stands for the queues too: the order of one sender's
// messages, and of one process's receives, follows from where each was started.
std::uint64_t Operations::fingerprint(const Program& program) const {
  std::uint64_t sum = 0;
  for (std::size_t slot = 0; slot < pool_.slots(); ++slot) {
    const Operation& operation = pool_[as<OperationId>(slot)];
    if (!operation.held && !operation.pending) continue;
    // Whom a finished wildcard met matters only if the program looks.
    const bool moot = operation.wildcard && operation.matched && !operation.pending &&
                      !program.outcome(operation.origin, operation.part).status_seen;
    const std::uint64_t progress =
        (operation.complete ? 1U : 0U) | (operation.matched ? 2U : 0U) | (operation.held ? 4U : 0U);
    const std::uint64_t envelope = moot ? 0 : hash_of(operation.peer, operation.tag, operation.size.count);
    sum += hash_of(operation.origin.thread, operation.origin.position, operation.part << 3U | progress,
                   envelope + operation.turn);
  }
  return sum;
}

}  // namespace mpirewind::mpi
