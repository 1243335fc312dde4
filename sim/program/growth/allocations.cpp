#include "sim/program/growth/allocations.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "sim/program/growth/source_evidence.hpp"
#include "traces/census.hpp"
#include "traces/describe.hpp"
#include "traces/frames.hpp"
#include "traces/library_objects.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

bool is_derived(const Trace& trace, TypeId type) { return trace.types[type].name.starts_with("MPI_Type_"); }

class AllocationFinder {
 public:
  AllocationFinder(const Trace& trace, Statements& statements, std::span<const Loop* const> loops, Threads judged)
      : trace_(&trace),
        statements_(&statements),
        loops_(loops),
        judged_(judged),
        found_(loops.size()),
        derived_types_(loops.size()) {
    for (std::size_t loop = 0; loop < loops.size(); ++loop) {
      if (loops[loop]->begin() < loops[loop]->end())
        by_end_.emplace(EventRef{loops[loop]->thread(), loops[loop]->end()}, loop);
    }
  }

  std::vector<LoopAllocations> find() && {
    for_each_call_of(*trace_, (*trace_)[loops_.front()->thread()].process,
                     [&](EventRef event, const Call call) { follow(event, call); });
    for (const auto& [resource, object] : objects_) outlive(object, Teardown::none);
    for (Site& site : sites_) conclude(site);
    return std::move(found_);
  }

 private:
  static constexpr std::size_t no_loop = SIZE_MAX;

  struct Site {
    std::size_t loop = 0;
    StatementId statement = StatementId::none;
    Trend trend;
    Allocation allocation;
    std::int64_t held = 0;
    std::size_t made = 0;
    std::array<std::size_t, 3> by_teardown{};
    std::size_t oldest_used_later = SIZE_MAX;  // its cycle
    std::size_t oldest_kept = SIZE_MAX;        // likewise
    std::size_t last_cycle = 0;                // in which it made one
    bool is_librarys = false;
  };

  struct Held {
    std::size_t site = 0;
    std::size_t ordinal = 0;
    std::size_t cycle = 0;
    StatementId later_use = StatementId::none;                    // the first after its loop
    std::pair<std::size_t, std::size_t> later_cycle{no_loop, 0};  // of that use
    bool used_by_later_loop = false;
  };

  // Whether it is seen whenever the program uses such an object.
  static bool shows_use(Holding holding) {
    return holding != Holding::datatype && holding != Holding::group && holding != Holding::op;
  }

  void locate(EventRef event) {
    if (loop_ == no_loop || !loops_[loop_]->holds(event)) {
      const auto found = by_end_.upper_bound(event);
      loop_ = found != by_end_.end() && loops_[found->second]->holds(event) ? found->second : no_loop;
    }
    if (loop_ != no_loop) cycle_ = loops_[loop_]->cycle_at(event.position);
  }

  // The loop of the present call, as far as this object is concerned.
  std::size_t loop_for(const Held& object) const {
    const bool is_foreign = judged_ == Threads::apart && loop_ != no_loop &&
                            loops_[loop_]->thread() != loops_[sites_[object.site].loop]->thread();
    return is_foreign ? no_loop : loop_;
  }

  void follow(EventRef event, const Call& call) {
    locate(event);
    const Semantics& meaning = semantics(call.function);
    if (meaning.makes == Object::none &&
        (is_derived(*trace_, call.send.type) || is_derived(*trace_, call.receive.type))) {
      last_derived_type_ = event;
      if (loop_ != no_loop) derived_types_[loop_] = true;
    }
    // A library may flush every window that it has, whether the program still wants it or not.
    if (meaning.frees == Object::none && meaning.variant != Variant::flush) {
      held_.for_each_used(*trace_, call, [&](const LiveObject& object) {
        use({holding_of(object.kind), object.made}, call);
        if (object.connection.thread != ThreadId::none) use({Holding::connection, object.connection}, call);
      });
    }
    held_.follow(*trace_, event, call, [&](const HeldResource& resource, int change) {
      if (change > 0) acquire(resource);
      if (change < 0) release(resource, event, call);
    });
  }

  // The levels of a statement's path down to the user's last line.
  NestingPath users_part(StatementId statement) const {
    NestingPath path = statements_->path_of(statement);
    const auto last = std::ranges::find(path.rbegin(), path.rend(), true, &Nesting::in_users_code);
    path.erase(last.base(), path.end());
    return path;
  }

  std::size_t site_of(const HeldResource& resource) {
    const StatementId statement = statements_->of((*trace_)[resource.made.thread].events.call(resource.made.position));
    const auto [known, is_new] = by_statement_.try_emplace({loop_, statement, resource.holding, resource.retained});
    if (!is_new) return known->second;
    NestingPath place = users_part(statement);
    const bool is_direct = place.size() == statements_->path_of(statement).size() || place.empty();
    const bool in_callback = !place.empty() && place.back().depth >= loops_[loop_]->source().depth;
    const auto site = by_place_
                          .try_emplace({loop_, std::move(place), is_direct ? statement : StatementId::none,
                                        resource.holding, resource.retained},
                                       sites_.size())
                          .first;
    if (site->second == sites_.size())
      sites_.push_back({loop_, statement, Trend(loops_[loop_]->cycles()), {.in_callback = in_callback}});
    sites_[site->second].is_librarys = !is_direct && !is_script(trace_->sites[trace_->call(resource.made).site]);
    return known->second = site->second;
  }

  void acquire(const HeldResource& resource) {
    if (loop_ == no_loop) return;
    const std::size_t number = site_of(resource);
    Site& site = sites_[number];
    objects_[resource] = {number, site.made++, cycle_};
    site.trend.note(site.last_cycle = cycle_, ++site.held);
    site.allocation.last = resource;
  }

  void use(const HeldResource& resource, const Call& call) {
    const auto found = objects_.find(resource);
    if (found == objects_.end()) return;
    Held& object = found->second;
    Site& site = sites_[object.site];
    if (loop_ == site.loop) {
      // One of the last few may be on its way down a pipeline.
      if (cycle_ > object.cycle + 1 && 2 * object.ordinal + 1 < site.made - 1) site.trend.note_reuse(cycle_);
      return;
    }
    const StatementId statement = statements_->of(call);
    const bool is_first = object.later_use == StatementId::none;
    if (is_first) {
      object.later_use = statement;
      object.later_cycle = {loop_for(object), cycle_};
    }
    object.used_by_later_loop |= loop_for(object) != no_loop;
    if (!is_first && !goes_with_first_use(object, statement)) note_later_use(object);
    // Completing a request is what it was made for, though that releases it.
    if (semantics(call.function).action == Action::complete)
      note_later_use({object.site, object.ordinal, object.cycle});
  }

  // Whether the present call is in the same cycle of a later loop as the object's first use after its own, or under the
  // same call of the program's.
  bool goes_with_first_use(const Held& object, StatementId statement) const {
    const std::size_t loop = loop_for(object);
    if (loop != no_loop && object.later_cycle == std::pair(loop, cycle_)) return true;
    return is_one_call(sites_[object.site], object.later_use, statement) &&
           (loop == no_loop || object.later_cycle.first != loop || !loops_[loop]->source().in_users_code);
  }

  void note_later_use(const Held& object) {
    std::size_t& oldest = sites_[object.site].oldest_used_later;
    oldest = std::min(oldest, object.cycle);
    if (object.used_by_later_loop && object.cycle < sites_[object.site].last_cycle)
      found_[sites_[object.site].loop].serves_later_loop = true;
  }

  // The level of a later statement's path at which it parts from the site's.
  std::size_t parting_level(const Site& site, StatementId later) const {
    return shared_levels(statements_->path_of(site.statement), statements_->path_of(later));
  }

  // Whether the function that has the loop, or that called it, reaches both statements by one call.
  bool is_one_call(const Site& site, StatementId one, StatementId other) const {
    const NestingPath& path = statements_->path_of(one);
    const std::size_t level = parting_level(site, one);
    return level + 1 < path.size() && path[level].kind != Nesting::Kind::loop &&
           path[level + 1].depth > path[level].depth && shared_levels(path, statements_->path_of(other)) > level;
  }

  void release(const HeldResource& resource, EventRef event, const Call& call) {
    const auto found = objects_.find(resource);
    if (found == objects_.end()) return;
    Held& object = found->second;
    Site& site = sites_[object.site];
    --site.held;
    if (loop_ != site.loop) {
      const StatementId statement = statements_->of(call);
      // What a teardown does with an object as it releases it is no use of the program's.
      if (object.later_use != StatementId::none && goes_with_first_use(object, statement))
        object.later_use = StatementId::none;
      outlive(object, is_one_call(site, statement, statement) ? Teardown::at_once : Teardown::one_by_one);
      site.allocation.released = event;
    }
    objects_.erase(found);
  }

  void outlive(const Held& object, Teardown teardown) {
    ++sites_[object.site].allocation.kept;
    sites_[object.site].oldest_kept = std::min(sites_[object.site].oldest_kept, object.cycle);
    ++sites_[object.site].by_teardown.at(index(teardown));
    if (object.later_use != StatementId::none) note_later_use(object);
  }

  static bool is_used_later(const Site& site) { return site.oldest_used_later < site.last_cycle; }

  std::optional<Bound> possible_bound(const Site& site) const {
    const Stack& stack = trace_->sites[trace_->call(site.allocation.last.made).site];
    if (may_fill_cache(*trace_, stack, loops_[site.loop]->source())) return Bound::cache;
    if (site.oldest_kept >= site.last_cycle) return Bound::replaced;
    const bool waits = site.allocation.last.holding == Holding::request || site.allocation.last.retained;
    if (first_line_in(*trace_, loops_[site.loop]->source(),
                      waits ? LineFact::Kind::will_complete : LineFact::Kind::will_release))
      return Bound::unrun_release;
    if (may_stop_running(*trace_, stack, loops_[site.loop]->source())) return Bound::condition;
    // What a script releases at all after its loop, a finalizer may have.
    if (is_script(stack) && site.allocation.teardown != Teardown::none) return Bound::collector;
    // A request that is under way is of no further use.
    const bool can_be_cached = site.allocation.last.holding != Holding::request && !site.allocation.last.retained;
    if (can_be_cached && lacks_source(*trace_, stack, loops_[site.loop]->source())) return Bound::unseen_cache;
    const Frame* entry = site.is_librarys ? library_entry(stack) : nullptr;
    if (can_be_cached && site.is_librarys && site.trend.was_reused()) return Bound::library_cache;
    if (can_be_cached && entry != nullptr && !hands_out_objects(*entry)) return Bound::unknown_library;
    return loops_[site.loop]->source().has_rival ? std::optional(Bound::other_loop) : std::nullopt;
  }

  Recurrence recurrence_of(const Site& site) const {
    const Allocation& allocation = site.allocation;
    const Loop& loop = *loops_[site.loop];
    const std::size_t rises = site.trend.rise_count();
    const bool is_lost = allocation.teardown != Teardown::one_by_one;
    if (allocation.kept == 0) return Recurrence::none;
    // A pause at the end of a short loop is too little to show that it has stopped.
    if (rises >= rises_min) {
      if (allocation.growth || !is_lost || !site.trend.rose_late()) return Recurrence::none;
      return loop.cycles() < habit_cycles_min ? Recurrence::likely : Recurrence::open;
    }
    if (!site.trend.rose_late()) return Recurrence::none;
    return is_lost && rises == 2 ? Recurrence::likely : Recurrence::open;
  }

  // Where a cycle may be many passes, the last one can hide a pause far longer than all that came before it.
  bool stopped_in_last_cycle(const Site& site) const {
    const Loop& loop = *loops_[site.loop];
    const Position last = site.allocation.last.made.position;
    return loop.source().passes.may_be_more && loop.end() - last > 2 * (last - loop.begin());
  }

  void conclude(Site& site) {
    Allocation& allocation = site.allocation;
    const bool has_stopped = site.last_cycle > 0 && stopped_in_last_cycle(site);
    if (!has_stopped) allocation.growth = site.trend.law();
    allocation.settled = site.trend.settled();
    allocation.teardown = as<Teardown>(std::ranges::max_element(site.by_teardown) - site.by_teardown.begin());
    if (allocation.growth && !allocation.growth->may_stop() && (allocation.may_be_bounded = possible_bound(site)))
      allocation.growth->allow_stop();
    if (!has_stopped) allocation.recurrence = recurrence_of(site);
    allocation.keeps_all = site.made == allocation.kept;
    allocation.used_later = is_used_later(site);
    if (!shows_use(allocation.last.holding)) {
      const Loop& loop = *loops_[site.loop];
      const bool types_follow = last_derived_type_ > EventRef{loop.thread(), loop.end() - 1} &&
                                last_derived_type_.thread == loop.thread() && !derived_types_[site.loop];
      allocation.used_later =
          (allocation.last.holding == Holding::datatype && types_follow) ||
          std::ranges::any_of(sites_, [&](const Site& other) {
            return other.loop == site.loop && is_used_later(other) && other.allocation.last.holding != Holding::request;
          });
    }
    found_[site.loop].sites.push_back(allocation);
  }

  const Trace* trace_;
  Statements* statements_;
  std::span<const Loop* const> loops_;
  Threads judged_;
  std::map<EventRef, std::size_t> by_end_;
  std::vector<LoopAllocations> found_;

  std::size_t loop_ = no_loop;  // of the present call
  std::size_t cycle_ = 0;
  HeldObjects held_;
  std::map<HeldResource, Held> objects_;  // those that a loop made
  std::vector<Site> sites_;
  std::map<std::tuple<std::size_t, StatementId, Holding, bool>, std::size_t> by_statement_;
  std::map<std::tuple<std::size_t, NestingPath, StatementId, Holding, bool>, std::size_t> by_place_;
  std::vector<bool> derived_types_;  // whether each loop communicates with one
  EventRef last_derived_type_;
};

}  // namespace

std::vector<LoopAllocations> find_allocations(const Trace& trace, Statements& statements,
                                              std::span<const Loop* const> loops, Threads judged) {
  if (loops.empty() || !calls_any(trace, may_acquire)) return std::vector<LoopAllocations>(loops.size());
  return AllocationFinder(trace, statements, loops, judged).find();
}

}  // namespace mpirewind
