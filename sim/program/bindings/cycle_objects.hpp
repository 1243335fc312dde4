// The handles that a process passes, as functions of the main loop's counter.
//
// A later round of a call must name the right object. If the recorded call named one of its own cycle, that is the
// round's own. If it named one that a later cycle releases, such as the request of the step before, it is known by its
// age: the n-th newest live object from its statement. Any other is the recorded object itself.
//
// Each object of the repeated cycles has as many numbers as there can be rounds of it alive at once, and takes them in
// turn. So the calls of a loop that leaks nothing come round again, handles and all.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "sim/program/loops/loop.hpp"
#include "sim/program/loops/statements.hpp"
#include "sim/program/objects.hpp"

namespace mpirewind {

class CycleObjects {
 public:
  // `loops` are those of the process that take part in the cycles.
  CycleObjects(const Trace& recording, ProcessId process, std::span<const Loop* const> loops,
               const Repetition& repetition, Statements& statements);

  // A call after the loops belongs to a cycle too if it deals with that cycle's objects, and with no other's.
  std::optional<std::size_t> cycle_of(EventRef event) const { return use_at(event).cycle; }
  // The most rounds that pass before an object is released, among those that the loop does release.
  std::uint64_t longest_life() const { return longest_life_; }

  // Gives a recorded call the handles of this round, with lists in `target`. Tells whether the next round has others.
  bool rebind(EventRef event, std::uint64_t round, Call& call, Trace& target) const;

  // For a call after the loops that lists the requests of many cycles: one that does the same for the added cycles.
  std::optional<Call> for_added_cycles(EventRef event, Call call, Trace& target) const;

 private:
  using Index = std::uint32_t;  // in objects_
  static constexpr Index no_object = UINT32_MAX;
  // The loop's counter at a call, or else one of these.
  using Counter = std::int64_t;
  static constexpr Counter before_loop = -1;
  static constexpr Counter after_loop = INT64_MAX;

  struct Use {
    std::size_t first = 0;  // in named_: those of for_each_handle_passed(), and then `made` and `request`
    std::uint32_t count = 0;
    bool lists_many_cycles = false;
    const Loop* loop = nullptr;
    Counter counter = before_loop;
    std::optional<std::size_t> cycle;
  };

  struct Recorded : ObjectId {
    StatementId statement = StatementId::none;
    Handle handle = Handle::none;  // in round 0
    EventRef released;
    Counter made_at = before_loop;
    Counter released_at = after_loop;
    std::optional<std::size_t> cycle;
    bool by_age = false;
    bool used_afterwards = false;  // calls after the loops deal with it and its like, one by one
    // If it is known by its age, the object that has that age one round later, and when the last round ends.
    Index next_round = no_object;
    Index last_round = no_object;
    // Its numbers in the later rounds.
    std::int64_t first_number = 0;
    std::uint64_t numbers = 1;

    Handle handle_in(std::uint64_t round) const;
  };

  const Use& use_at(EventRef event) const { return uses_.at(event.thread)[event.position]; }
  std::span<const Index> passed_in(const Use& use) const { return {named_.data() + use.first, use.count}; }
  std::span<const Index, 2> made_in(const Use& use) const;

  void read(const Trace& recording, ProcessId process, std::span<const Loop* const> loops, Statements& statements);
  void classify();
  void assign_later_call(Use& use);
  void pair_by_age(std::size_t from_cycle, std::size_t to_cycle, Index Recorded::*partner);
  void number_objects();
  std::optional<std::uint64_t> rounds_alive(Index object, const std::map<Index, Index>& round_before) const;
  Handle handle_of(Index object, const Use& use, std::uint64_t round) const;

  Repetition repetition_;
  std::map<ThreadId, std::vector<Use>> uses_;
  std::vector<Index> named_;
  std::vector<Recorded> objects_;
  std::array<std::int64_t, handle_range_count> next_number_{raw(Handle::self) + 1};
  std::uint64_t longest_life_ = 1;
};

}  // namespace mpirewind
