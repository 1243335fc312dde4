#include "sim/program/bindings/cycle_objects.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "traces/limits.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

// The handles that are passed start with `comm` and `handle`.
constexpr std::size_t first_listed = 2;

}  // namespace

CycleObjects::CycleObjects(const Trace& recording, ProcessId process, std::span<const Loop* const> loops,
                           const Repetition& repetition, Statements& statements)
    : repetition_(repetition) {
  read(recording, process, loops, statements);
  classify();
  for_each_call_of(recording, process, [&](EventRef event, const Call& /*call*/) {
    assign_later_call(uses_[event.thread][event.position]);
  });
  const CycleRange period = repetition.period;
  pair_by_age(period.first, period.end, &Recorded::next_round);
  const std::size_t last_cycles = repetition.cycles == 0 ? 0 : (repetition.cycles - 1) % period.size() + 1;
  pair_by_age(period.end, period.first + last_cycles, &Recorded::last_round);
  number_objects();
}

std::span<const CycleObjects::Index, 2> CycleObjects::made_in(const Use& use) const {
  return std::span<const Index, 2>(named_.data() + use.first + use.count, 2);
}

void CycleObjects::read(const Trace& recording, ProcessId process, std::span<const Loop* const> loops,
                        Statements& statements) {
  struct Listed : LiveObject {
    Index number = no_object;
  };
  LiveObjects<Listed> live;
  Counter outside = before_loop;
  const auto reserve = [&](HandleRange range, Handle handle) {
    next_number_[index(range)] = std::max<std::int64_t>(next_number_[index(range)], raw(handle) + 1);
  };
  for_each_call_of(recording, process, [&](EventRef event, const Call& call) {
    Use use{.first = named_.size(), .counter = outside};
    const auto loop = std::ranges::find_if(loops, [&](const Loop* one) { return one->holds(event); });
    if (loop != loops.end()) {
      use.loop = *loop;
      use.cycle = use.loop->cycle_at(event.position);
      use.counter = static_cast<Counter>(*use.cycle);
      outside = after_loop;
    }
    for_each_handle_passed(recording, call, [&](HandleRange range, Handle handle) {
      const Listed* object = live.find(range, handle);
      named_.push_back(object == nullptr ? no_object : object->number);
      reserve(range, handle);
      ++use.count;
    });
    named_.resize(named_.size() + 2, no_object);
    live.follow(recording, event, call, [&](ObjectChange change, Listed& object) {
      if (change == ObjectChange::released) {
        objects_[object.number].released = event;
        objects_[object.number].released_at = use.counter;
      }
      if (change != ObjectChange::made) return;
      const bool is_request = object.kind == Object::request && !object.given;
      object.number = named_[named_.size() - (is_request ? 1 : 2)] = static_cast<Index>(objects_.size());
      const Handle handle = is_request ? call.request : call.made;
      objects_.push_back({{event, object.kind}, statements.of(call), handle, {}, use.counter, after_loop, use.cycle});
      reserve(range_of(object.kind), handle);
    });
    uses_[event.thread].push_back(use);
  });
}

// All objects from one statement are treated alike.
void CycleObjects::classify() {
  struct Family {
    std::set<std::size_t> cycles;
    std::set<std::size_t> used_afterwards;
    bool by_age = false;
  };
  std::map<StatementId, Family> families;
  for (const Recorded& object : objects_) {
    if (!object.cycle) continue;
    Family& family = families[object.statement];
    family.cycles.insert(*object.cycle);
    family.by_age |= object.released_at != after_loop && object.released_at != object.made_at;
  }
  for (const auto& [thread, uses] : uses_) {
    for (const Use& use : uses) {
      for (const Index object : use.cycle ? std::span<const Index>() : passed_in(use)) {
        if (object != no_object && objects_[object].cycle)
          families[objects_[object].statement].used_afterwards.insert(*objects_[object].cycle);
      }
    }
  }
  for (Recorded& object : objects_) {
    const Family& family = families[object.statement];
    object.by_age = family.by_age;
    object.used_afterwards = object.cycle && !family.by_age && 2 * family.used_afterwards.size() > family.cycles.size();
  }
}

// What such a call makes belongs to its cycle too.
void CycleObjects::assign_later_call(Use& use) {
  if (use.cycle) return;
  std::set<std::size_t> cycles;
  bool lists_others = false;
  for (std::size_t place = 0; place < use.count; ++place) {
    const Index object = passed_in(use)[place];
    const bool of_a_cycle = object != no_object && objects_[object].used_afterwards;
    if (of_a_cycle) cycles.insert(*objects_[object].cycle);
    lists_others |= !of_a_cycle && place >= first_listed;
  }
  if (cycles.empty()) return;
  use.lists_many_cycles = cycles.size() > 1 || lists_others;
  if (use.lists_many_cycles) return;
  use.cycle = *cycles.begin();
  for (const Index made : made_in(use)) {
    if (made == no_object || objects_[made].by_age) continue;
    objects_[made].cycle = use.cycle;
    objects_[made].used_afterwards = true;
  }
}

// Gives each object that is alive when one cycle starts the object that has its age when another starts.
void CycleObjects::pair_by_age(std::size_t from_cycle, std::size_t to_cycle, Index Recorded::*partner) {
  const auto is_alive = [](const Recorded& object, std::size_t cycle) {
    return object.by_age && object.made_at < static_cast<Counter>(cycle) &&
           object.released_at >= static_cast<Counter>(cycle);
  };
  std::map<StatementId, std::vector<Index>> partners;  // the newest last
  for (Index object = 0; object < objects_.size(); ++object) {
    if (is_alive(objects_[object], to_cycle)) partners[objects_[object].statement].push_back(object);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): clang-tidy 14 cannot read a reverse view
  for (auto object = objects_.rbegin(); object != objects_.rend(); ++object) {
    if (!is_alive(*object, from_cycle) || partners[object->statement].empty()) continue;
    (*object).*partner = partners[object->statement].back();
    partners[object->statement].pop_back();
  }
}

// How many rounds after its own one an object is released, if the loop does so. Since threads keep no fixed order,
// only a release by the loop that made it counts.
std::optional<std::uint64_t> CycleObjects::rounds_alive(Index object,
                                                        const std::map<Index, Index>& round_before) const {
  const Loop* loop = use_at(objects_[object].made).loop;
  for (std::uint64_t rounds = 0; loop != nullptr; ++rounds) {
    const Recorded& stand_in = objects_[object];
    if (stand_in.released_at < static_cast<Counter>(repetition_.period.end))
      return use_at(stand_in.released).loop == loop ? std::optional(rounds) : std::nullopt;
    const auto earlier = round_before.find(object);
    if (earlier == round_before.end()) break;
    object = earlier->second;
  }
  return std::nullopt;
}

void CycleObjects::number_objects() {
  std::map<Index, Index> round_before;
  for (Index object = 0; object < objects_.size(); ++object) {
    if (objects_[object].next_round != no_object) round_before[objects_[object].next_round] = object;
  }
  const auto take = [&](const Recorded& object, std::uint64_t count) {
    std::int64_t& next = next_number_[index(range_of(object.kind))];
    trace_limits::handle.check(static_cast<std::uint64_t>(next) + count);
    return std::exchange(next, next + static_cast<std::int64_t>(count));
  };
  // Objects that shared a number in the recording can share a new one.
  std::map<std::tuple<ThreadId, HandleRange, Handle>, std::int64_t> shared;
  const auto share = [&](const Recorded& object) {
    const auto [entry, is_new] = shared.try_emplace({object.made.thread, range_of(object.kind), object.handle});
    if (is_new) entry->second = take(object, 1);
    return entry->second;
  };
  for (Index number = 0; number < objects_.size(); ++number) {
    Recorded& object = objects_[number];
    // The cycles that are left out may have been the ones to free its number.
    if (repetition_.cycles == 0 && object.made_at >= static_cast<Counter>(repetition_.period.end))
      object.handle = as<Handle>(share(object));
    const std::uint64_t rounds = object.cycle ? repetition_.rounds_of(*object.cycle) : 1;
    if (rounds <= 1) continue;
    const std::optional<std::uint64_t> life = rounds_alive(number, round_before);
    longest_life_ = std::max(longest_life_, life.value_or(0));
    object.numbers = life ? *life + 1 : rounds - 1;
    object.first_number = life == 0U ? share(object) : take(object, object.numbers);
  }
}

Handle CycleObjects::Recorded::handle_in(std::uint64_t round) const {
  return round == 0 ? handle : as<Handle>(first_number + static_cast<std::int64_t>((round - 1) % numbers));
}

Handle CycleObjects::handle_of(Index object, const Use& use, std::uint64_t round) const {
  const Recorded& named = objects_[object];
  if (!named.by_age) {
    if (named.cycle && repetition_.rounds_of(*named.cycle) == 0)
      return named.kind == Object::request ? Handle::null : Handle::unknown;
    return named.handle_in(named.cycle == use.cycle ? round : 0);
  }
  const CycleRange period = repetition_.period;
  if (named.made_at >= static_cast<Counter>(period.end)) return named.handle;
  if (use.counter >= static_cast<Counter>(period.end)) {
    object = named.last_round;
    round = repetition_.cycles == 0 ? 0 : (repetition_.cycles - 1) / period.size();
  }
  // What was alive when this round began was made in an earlier one, unless it is there for good.
  for (; object != no_object && round > 0 && objects_[object].made_at < static_cast<Counter>(period.first); --round) {
    if (objects_[object].next_round == object) return objects_[object].handle;
    object = objects_[object].next_round;
  }
  return object == no_object ? Handle::unknown : objects_[object].handle_in(round);
}

bool CycleObjects::rebind(EventRef event, std::uint64_t round, Call& call, Trace& target) const {
  const Use& use = use_at(event);
  bool changes = false;
  const auto rebound = [&](Index object, Handle recorded) {
    if (object == no_object) return recorded;
    changes |= objects_[object].by_age || objects_[object].numbers > 1;
    return handle_of(object, use, round);
  };
  const std::span<const Index> passed = passed_in(use);
  call.comm = rebound(passed[0], call.comm);
  call.handle = rebound(passed[1], call.handle);
  call.made = rebound(made_in(use)[0], call.made);
  call.request = rebound(made_in(use)[1], call.request);
  if (passed.size() == first_listed) return changes;
  List requests = target.lists[call.items];
  for (std::size_t place = 0; place < requests.size(); ++place)
    requests[place] = raw(rebound(passed[first_listed + place], as<Handle>(requests[place])));
  call.items = target.lists.intern(requests);
  return changes;
}

std::optional<Call> CycleObjects::for_added_cycles(EventRef event, Call call, Trace& target) const {
  const Use& use = use_at(event);
  const Semantics& meaning = semantics(call.function);
  if (!use.lists_many_cycles || call.outcome != Outcome::returned || meaning.action == Action::inspect)
    return std::nullopt;
  const std::span<const Index> listed = passed_in(use).subspan(first_listed);
  const std::vector<Completion> recorded = target.completions(call);
  List requests;
  std::vector<Completion> completions;
  for (std::size_t place = 0; place < listed.size(); ++place) {
    if (listed[place] == no_object || !objects_[listed[place]].used_afterwards) continue;
    const Recorded& request = objects_[listed[place]];
    const auto completion = std::ranges::find(recorded, place, &Completion::position);
    if (completion == recorded.end() && meaning.quantifier != Quantifier::all) continue;
    for (std::uint64_t round = 1; round < repetition_.rounds_of(*request.cycle); ++round) {
      if (completion != recorded.end())
        completions.push_back({static_cast<std::uint32_t>(requests.size()), completion->status, completion->cancelled});
      requests.push_back(raw(request.handle_in(round)));
    }
  }
  if (requests.empty()) return std::nullopt;
  call.function = meaning.action == Action::start ? Function::Startall : Function::Waitall;
  call.items = target.lists.intern(requests);
  call.results = target.intern(completions);
  return call;
}

}  // namespace mpirewind
