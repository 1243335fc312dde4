// The collectives under way (MPI 3.1, chapter 5). Each member's call is compared with the others' as it enters, and
// members leave once all are there, unless the driver dismisses them itself. After a mismatch nobody more leaves.
//
// It owns Freedom::leave and Freedom::client.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <unordered_set>
#include <utility>
#include <vector>

#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

class Collectives final : public Rules {
 public:
  const CollectiveInstance& operator[](CollectiveId id) const { return pool_[id]; }
  std::vector<CollectiveId> open() const;
  // Whether this is a member's part in a collective whose members disagree.
  bool is_broken(const Operation& operation) const {
    return operation.collective != CollectiveId::none && pool_[operation.collective].broken;
  }
  // Whether some library could let this participant leave now, were its collective not broken.
  bool has_its_data(const Operation& participant, const State& state) const;
  // Whether a full collective still waits for the group that it is to join.
  bool has_waiting_side() const { return !waiting_.empty(); }

  // Returns the participant, or none if the member had entered before. For a round of a persistent collective, `step`
  // is the call that initialised it, and `origin` the start.
  OperationId enter(const Step& step, const CollectivePlace& place, EventRef origin, std::uint32_t part, State& state);
  // The member leaves as soon as the collective is neither broken nor unpaired.
  void dismiss(CollectiveId id, std::uint32_t member, State& state);
  void open_port(const Step& step) { port_owners_[step.call.text] = step.process; }

  std::optional<Freedom> relaxation_of(const Operation& operation, const State& state) const override;
  bool asks(Freedom freedom) const override { return freedom == Freedom::client; }
  bool may_ask(const Program& program) const override {
    return program.trace().census.functions[index(Function::Comm_accept)];
  }
  void list_questions(std::vector<Question>& open, const State& state) const override;
  bool take(const Choice& choice, State& state) override;
  std::optional<std::int64_t> recorded_answer(const Choice& choice, const State& state) const override;
  std::vector<ProcessId> later_sources(const Question& question, const State& state) const override;
  std::uint64_t fingerprint(const State& state) const override;

  void share_cache_with(const Collectives& other) { fitting_ = other.fitting_; }

 private:
  struct WaitingSide {
    CollectiveId collective = CollectiveId::none;
    Action action = Action::accept;
    EventRef event;  // the leader's
    ProcessId leader = ProcessId::none;
    ProcessId other_leader = ProcessId::none;
    std::uint64_t channel = 0;  // the port, or the bridge and tag
    std::int64_t link = 0;      // see Action::accept
  };

  CollectiveId find_or_add(const Step& step, const CollectivePlace& place, const State& state);
  void complete_member(CollectiveId id, std::uint32_t member, State& state);
  void remove_if_over(CollectiveId id);
  void add_side(CollectiveId id, State& state);
  void spawn(const WaitingSide& parents, State& state);
  void leave_unpaired(CollectiveId id, State& state);
  Question question_of(const WaitingSide& accept) const;
  void find_pair(State& state);
  void pair_up(WaitingSide one, WaitingSide other, State& state);
  void connect(CollectiveId id, CommId made, std::uint32_t first_member, State& state);

  Pool<CollectiveId, CollectiveInstance> pool_;
  std::map<std::tuple<CommId, std::uint64_t, std::uint64_t>, CollectiveId> open_;
  std::vector<WaitingSide> waiting_;
  std::map<TextId, ProcessId> port_owners_;
  // Hashes of arguments whose blocks were all found to fit. A cache that all copies share.
  std::shared_ptr<std::unordered_set<std::uint64_t>> fitting_ = std::make_shared<std::unordered_set<std::uint64_t>>();
};

}  // namespace mpirewind::mpi
