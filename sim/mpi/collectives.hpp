// The collectives under way (MPI 3.1, chapter 5). Each member's call is compared with the others' as it enters, and
// members leave once all are there, unless the driver dismisses them itself. After a mismatch nobody more leaves.
//
// It owns Freedom::leave.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

#include "sim/mpi/pool.hpp"
#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

class Collectives final : public Rules {
 public:
  struct Entered {
    OperationId participant = OperationId::none;  // none if the member had entered before
    CollectiveId unpaired = CollectiveId::none;   // if all members are now there, and wait for connect()
  };

  const CollectiveInstance& operator[](CollectiveId id) const { return pool_[id]; }
  std::vector<CollectiveId> open() const;
  // Whether this is a member's part in a collective whose members disagree.
  bool is_broken(const Operation& operation) const {
    return operation.collective != CollectiveId::none && pool_[operation.collective].broken;
  }
  // Whether some library could let this participant leave now, were its collective not broken.
  bool has_its_data(const Operation& participant, const State& state) const;

  Entered enter(const Step& step, const CollectivePlace& place, State& state, Environment& environment);
  // The member leaves as soon as the collective is neither broken nor unpaired.
  void dismiss(CollectiveId id, std::uint32_t member, State& state);
  // Gives the members of an unpaired collective their intercommunicator, in which they come from `first_member` on.
  // It is none if the other side is not in the trace.
  void connect(CollectiveId id, CommId made, std::uint32_t first_member, State& state);

  std::optional<Freedom> relaxation_of(const Operation& operation, const State& state) const override;

 private:
  CollectiveId find_or_add(const Step& step, const CollectivePlace& place, const State& state);
  void complete_member(CollectiveId id, std::uint32_t member, State& state);
  void remove_if_over(CollectiveId id);

  Pool<CollectiveId, CollectiveInstance> pool_;
  std::map<std::pair<CommId, std::uint64_t>, CollectiveId> open_;
  // Hashes of arguments whose blocks were all found to fit. A cache that all copies share.
  std::shared_ptr<std::unordered_set<std::uint64_t>> fitting_ = std::make_shared<std::unordered_set<std::uint64_t>>();
};

}  // namespace mpirewind::mpi
