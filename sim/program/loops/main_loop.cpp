#include "sim/program/loops/main_loop.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "sim/program/objects.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

// A loop with less than this share of an earlier one's traffic is an afterthought, such as writing the results.
constexpr std::uint64_t afterthought_ratio = 10;
// As many calls as it takes to collect a result or two.
constexpr std::uint64_t closing_calls_max = 2;

bool is_traffic(const Semantics& meaning) {
  return is_work(meaning) && meaning.makes == Object::none && meaning.pattern != Pattern::barrier;
}

Rank partner_of(const Call& call) {
  for (const Rank rank : {call.send.peer, call.receive.peer, call.root}) {
    if (raw(rank) >= 0) return rank;
  }
  return Rank::none;
}

Call first_step_of(const Sequence& events, const Loop& loop, std::size_t cycle) {
  Position position = loop.start(cycle);
  while (position + 1 < loop.end() && events.call(position).outcome == Outcome::empty) ++position;
  return events.call(position);
}

}  // namespace

ThreadLoops::ThreadLoops(const Trace& trace, ThreadId thread, Statements& statements)
    : events_(&trace[thread].events), loops_(find_loops(trace, statements, {thread, 0}, events_->size())) {
  for (const Loop& loop : loops_) facts_.push_back(facts_of(loop));
  if (std::ranges::any_of(facts_, &Facts::makes_objects)) follow_objects(trace, thread);
}

void ThreadLoops::follow_objects(const Trace& trace, ThreadId thread) {
  struct Used : LiveObject {
    EventRef last_use;
  };
  LiveObjects<Used> objects;
  std::map<EventRef, EventRef> connection_uses;  // the last use of anything that stems from each
  std::vector<std::size_t> kept(loops_.size());
  const auto note_end = [&](const LiveObject& object, EventRef end) {
    const auto loop = loop_at(object.made);
    if (loop && !loops_[*loop].holds(end) && ++kept[*loop] > 1) facts_[*loop].accumulates = true;
  };
  for_each_call_of(trace, trace[thread].process, [&](EventRef event, const Call& call) {
    objects.for_each_used(trace, call, [&](Used& object) {
      if (semantics(call.function).action == Action::release) return;
      object.last_use = event;
      if (object.connection.thread != ThreadId::none) connection_uses[object.connection] = event;
    });
    objects.follow(trace, event, call, [&](ObjectChange change, const Used& object) {
      if (change == ObjectChange::released) note_end(object, event);
    });
  });
  objects.for_each([&](const Used& object) {
    note_end(object, {});
    const EventRef use = object.connection == object.made ? connection_uses[object.made] : object.last_use;
    const auto loop = loop_at(object.made);
    if (loop && use.thread == thread && !loops_[*loop].holds(use)) kept_for_later_.push_back(object.made);
  });
  std::ranges::sort(kept_for_later_);
}

bool ThreadLoops::is_kept_for_later(EventRef made) const { return std::ranges::binary_search(kept_for_later_, made); }

ThreadLoops::Facts ThreadLoops::facts_of(const Loop& loop) const {
  Facts facts;
  for (Position position = loop.begin(); position < loop.end(); ++position) {
    const Call& call = events_->call(position);
    const Semantics& meaning = semantics(call.function);
    facts.makes_objects |= raw(call.made) >= 0 || raw(call.request) >= 0;
    facts.work += is_work(meaning) ? 1 : 0;
    facts.traffic += is_traffic(meaning) ? 1 : 0;
    facts.accumulates |= connects(meaning.action);
  }
  const Call first = first_step_of(*events_, loop, 0);
  const Call second = first_step_of(*events_, loop, 1);
  const bool comes_round = loop.cycles() > 2 && [&] {
    for (std::size_t cycle = 2; cycle < loop.cycles(); ++cycle) {
      const Call again = first_step_of(*events_, loop, cycle);
      if (again.comm == first.comm && again.items == first.items && partner_of(again) == partner_of(first)) return true;
    }
    return false;
  }();
  facts.sweeps = !comes_round &&
                 (first.comm != second.comm || first.items != second.items || partner_of(first) != partner_of(second));
  return facts;
}

std::optional<std::size_t> ThreadLoops::loop_at(EventRef event) const {
  const auto loop = std::ranges::upper_bound(loops_, event.position, {}, &Loop::end);
  if (loop == loops_.end() || !loop->holds(event)) return std::nullopt;
  return static_cast<std::size_t>(loop - loops_.begin());
}

// As a loop that dismisses each child follows the one that spawned them.
bool ThreadLoops::follows(std::size_t later, std::size_t earlier) const {
  return facts_[later].sweeps && facts_[earlier].accumulates && loops_[later].cycles() == loops_[earlier].cycles();
}

bool ThreadLoops::sets_up(std::size_t loop) const {
  const Facts& own = facts_[loop];
  std::uint64_t work = 0;
  std::uint64_t traffic = 0;
  std::size_t later = loop + 1;
  for (Position position = loops_[loop].end(); position < events_->size(); ++position) {
    if (later < loops_.size() && position == loops_[later].begin()) {
      const std::size_t met = later++;
      if (follows(met, loop)) {
        position = loops_[met].end() - 1;
        continue;
      }
      if (facts_[met].traffic > 0 && !facts_[met].sweeps && loops_[met].cycles() > 2) return true;
    }
    const Semantics& meaning = semantics(events_->call(position).function);
    work += is_work(meaning) ? 1 : 0;
    traffic += is_traffic(meaning) ? 1 : 0;
    // Datatypes and groups are made for the very next message.
    if (own.work == 0 && traffic > 0) return true;
    if (own.traffic == 0 && traffic > closing_calls_max) return true;
    if (work > std::max(own.work / 2, closing_calls_max)) return true;
  }
  return false;
}

bool ThreadLoops::carries_the_work(std::size_t loop) const {
  const std::uint64_t calls = loops_[loop].end() - loops_[loop].begin();
  for (std::size_t earlier = 0; earlier < loop; ++earlier) {
    if (facts_[earlier].traffic > afterthought_ratio * calls || follows(loop, earlier)) return false;
  }
  return !sets_up(loop);
}

bool ThreadLoops::tours_ranks(std::size_t loop) const {
  const Loop& toured = loops_[loop];
  std::set<Rank> met;
  for (std::size_t cycle = 0; cycle < toured.cycles(); ++cycle) {
    Rank partner = Rank::none;
    for (Position at = toured.start(cycle); at < toured.start(cycle + 1) && partner == Rank::none; ++at) {
      partner = partner_of(events_->call(at));
    }
    if (partner == Rank::none || !met.insert(partner).second) return false;
  }
  return true;
}

std::optional<std::size_t> ThreadLoops::main_loop() const {
  std::optional<std::size_t> best;
  LoopMerit best_merit;
  for (std::size_t loop = 0; loop < loops_.size(); ++loop) {
    const LoopMerit merit = merit_of(loop);
    const bool is_follower = loop > 0 && best && follows(loop, *best);
    if (is_follower || (merit.work == 0 && !merit.accumulates) || (best && merit < best_merit)) continue;
    best = loop;
    best_merit = merit;
  }
  return best;
}

LoopMerit ThreadLoops::merit_of(std::size_t loop) const {
  const Facts& facts = facts_[loop];
  const bool accumulates = facts.accumulates && carries_the_work(loop);
  // What a set-up loop does counts for nothing beside the loop that it sets up for.
  return {accumulates, facts.accumulates && !accumulates ? std::min<std::uint64_t>(facts.work, 1) : facts.work};
}

}  // namespace mpirewind
