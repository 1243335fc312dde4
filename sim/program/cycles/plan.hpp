// What each call of a process that takes part in the cycles has to do with them, and which objects it names.
//
// A copy of a call must name the right object. One made in the call's own cycle is that cycle's copy of it. One made
// before the loop, or kept from an early cycle, is itself. One that a later cycle releases, such as the request of the
// step before, is named by recency: the n-th newest live object from its statement.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "sim/program/cycles/cycles.hpp"
#include "sim/program/cycles/lifetimes.hpp"

namespace mpirewind {

struct PlannedObject {
  Lifetime life;
  StatementId statement = StatementId::none;
  std::optional<std::size_t> cycle;  // of the call that made it
  bool by_recency = false;
  bool swept = false;  // calls after the loop deal with it and its like, one by one
};

struct Mention {
  LifetimeId object = LifetimeId::none;
  std::uint32_t recency = 0;
};

struct PlannedCall {
  std::size_t first_mention = 0;
  std::uint32_t mentions = 0;
  LifetimeId made = LifetimeId::none;
  LifetimeId request = LifetimeId::none;
  std::optional<std::size_t> cycle;
  const Loop* strand = nullptr;  // null outside the loops, where it may still have a cycle
  bool gathers = false;          // after the loop, it lists requests of several cycles
};

class ProcessPlan {
 public:
  ProcessPlan(const Trace& trace, ProcessId process, std::span<const Loop* const> strands, Statements& statements);

  const PlannedCall& operator[](EventRef event) const { return calls_.at(event.thread)[event.position]; }
  const PlannedObject& operator[](LifetimeId object) const { return objects_[index(object)]; }
  std::size_t object_count() const { return objects_.size(); }
  // In the order of for_each_handle_passed().
  std::span<const Mention> mentions_of(const PlannedCall& call) const {
    return std::span(mentions_).subspan(call.first_mention, call.mentions);
  }

 private:
  PlannedCall& at(EventRef event) { return calls_[event.thread][event.position]; }
  void classify_objects();
  void count_recency();
  void follow_swept_objects();

  std::vector<EventRef> order_;
  std::map<ThreadId, std::vector<PlannedCall>> calls_;
  std::vector<Mention> mentions_;
  std::vector<PlannedObject> objects_;
};

}  // namespace mpirewind
