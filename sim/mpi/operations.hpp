// All operations under way. One lives while its owner holds it, through a handle or a call, or while it is pending in a
// queue, a transfer or a collective. So a freed request still completes (MPI 3.1, section 3.7.3).
#pragma once

#include <cstdint>
#include <span>

#include "sim/mpi/operation.hpp"
#include "sim/mpi/pool.hpp"
#include "sim/program/program.hpp"

namespace mpirewind::mpi {

class Operations {
 public:
  // It is held, and not pending. References to other operations do not survive this.
  OperationId add(Role role, ProcessId owner, EventRef origin, std::uint32_t part) {
    const OperationId id = pool_.add();
    pool_[id] = {.role = role, .owner = owner, .origin = origin, .part = part};
    return id;
  }

  // Its owner lets go of it.
  void release(OperationId id) {
    if (id == OperationId::none || !pool_[id].held) return;
    pool_[id].held = false;
    if (!pool_[id].pending) pool_.remove(id);
  }

  // It is no longer pending.
  void retire(OperationId id) {
    pool_[id].pending = false;
    if (!pool_[id].held) pool_.remove(id);
  }

  Operation& operator[](OperationId id) { return pool_[id]; }
  const Operation& operator[](OperationId id) const { return pool_[id]; }
  bool is_incomplete(OperationId id) const { return id != OperationId::none && !pool_[id].complete; }
  // The one among these that this part of a call started, unless it is complete.
  OperationId find_incomplete(std::span<const OperationId> among, EventRef origin, std::uint32_t part) const;
  // The most that have lived at once.
  std::size_t slots() const { return pool_.slots(); }

  void rescale(const Program& program);
  std::uint64_t fingerprint(const Program& program) const;

 private:
  Pool<OperationId, Operation> pool_;
};

}  // namespace mpirewind::mpi
