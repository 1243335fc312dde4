#include "traces/comparison.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "traces/describe.hpp"
#include "traces/predefined.hpp"

namespace mpirewind {
namespace {

// A call site without what a rebuild or a move to another folder changes.
struct SiteKey {
  std::vector<std::string> functions;
  std::vector<std::string> places;

  friend auto operator<=>(const SiteKey&, const SiteKey&) = default;
};

SiteKey site_key_of(const Stack& stack) {
  SiteKey found;
  for (const Frame& frame : stack) {
    found.functions.push_back(frame.function);
    found.places.push_back(place_of(frame));
  }
  return found;
}

using StatementSet = std::set<std::pair<Function, SiteKey>>;

StatementSet statements_of(const Trace& trace) {
  std::set<std::pair<Function, SiteId>> used;
  for (const Thread& thread : trace.threads)
    thread.events.visit_distinct([&](const Call& call, Position /*chunk*/) { used.emplace(call.function, call.site); });
  StatementSet statements;
  for (const auto& [function, site] : used) statements.emplace(function, site_key_of(trace.sites[site]));
  return statements;
}

bool takes_request_list(Action action) {
  return action == Action::start || action == Action::complete || action == Action::inspect;
}

// Compares a call of the good run with one of the bad run, whose tables are numbered differently.
class CallComparer {
 public:
  CallComparer(const Trace& good, const Trace& bad) : good_(&good), bad_(&bad) {}

  bool same_place(const Call& good, const Call& bad) {
    const auto [entry, added] = places_.try_emplace({good.function, good.site, bad.site});
    if (added) entry->second = is_one_statement(good, bad);
    return entry->second;
  }

  bool same_arguments(const Call& good, const Call& bad) {
    const Action action = semantics(good.function).action;
    const bool sets_value = action == Action::abort || action == Action::attach_buffer ||
                            action == Action::window_lock || is_partitioned(action);
    const bool same_items = takes_request_list(action)
                                ? good_->lists[good.items].size() == bad_->lists[bad.items].size()
                                : action == Action::derive_comm || same_list(good.items, bad.items);
    return good.comm == bad.comm && good.root == bad.root && good.in_place == bad.in_place && same_items &&
           (good.reduction == bad.reduction || good.reduction == Reduction::user || bad.reduction == Reduction::user) &&
           (!sets_value || good.value == bad.value) &&
           (good.agreed == ListId::none || bad.agreed == ListId::none || same_list(good.agreed, bad.agreed)) &&
           (good.displacements == ListId::none || bad.displacements == ListId::none ||
            same_list(good.displacements, bad.displacements)) &&
           (good.assertions == bad.assertions || !good.assertions.known() || !bad.assertions.known()) &&
           same_side(good.send, bad.send) && same_side(good.receive, bad.receive) &&
           (good.function != Function::Other || good_->texts[good.text] == bad_->texts[bad.text]);
  }

  bool same_result(const Call& good, const Call& bad) const {
    return good.outcome == bad.outcome && good.error == bad.error && good.status == bad.status &&
           same_list(good.results, bad.results) &&
           (semantics(good.function).action != Action::derive_comm || same_list(good.items, bad.items));
  }

  // Whether the calls would be alike but for a size or a match that one of the traces leaves open.
  bool differ_in_unknowns(const Call& good, const Call& bad) {
    Call one = good;
    Call other = bad;
    for (const auto side : {&Call::send, &Call::receive}) {
      if (!lacks_size(*good_, good.*side) && !lacks_size(*bad_, bad.*side)) continue;
      for (Side* open : {&(one.*side), &(other.*side)}) {
        open->count = 0;
        open->type = TypeId::none;
        open->counts = ListId::none;
      }
      one.status.size = other.status.size;
    }
    if (good.status.source == Rank::none || bad.status.source == Rank::none) one.status = other.status;
    const bool lists_wildcards = semantics(good.function).quantifier == Quantifier::all;
    if (lists_wildcards && (good.results == ListId::none || bad.results == ListId::none))
      one.results = other.results = ListId::none;
    return same_arguments(one, other) && same_result(one, other);
  }

 private:
  static bool lacks_size(const Trace& trace, const Side& side) {
    return (side.count == 0 || side.count == unknown_room) && std::ranges::any_of(trace.gaps, &Gap::hole) &&
           trace.types[side.type] == untyped_bytes();
  }

  // An edit shifts lines. So two lines of one function are two statements only if one of the runs knows both.
  bool is_one_statement(const Call& good, const Call& bad) {
    if (good.site == SiteId::none || bad.site == SiteId::none) return true;
    const SiteKey in_good = site_key_of(good_->sites[good.site]);
    const SiteKey in_bad = site_key_of(bad_->sites[bad.site]);
    if (in_good == in_bad) return true;
    if (in_good.functions != in_bad.functions) return false;
    if (!statements_) statements_.emplace(statements_of(*good_), statements_of(*bad_));
    return !statements_->first.contains({bad.function, in_bad}) &&
           !statements_->second.contains({good.function, in_good});
  }

  bool same_list(ListId good, ListId bad) const { return good_->lists[good] == bad_->lists[bad]; }

  bool same_type(TypeId good, TypeId bad) {
    const auto [entry, added] = types_.try_emplace({good, bad});
    if (added) {
      const auto& one = good_->types[good].signature;
      const auto& other = bad_->types[bad].signature;
      entry->second = one.empty() || other.empty() || one == other;
    }
    return entry->second;
  }

  static Bytes size_of(const Trace& trace, const Side& side) {
    return trace.types[side.type].size * static_cast<std::uint64_t>(side.count);
  }

  bool same_side(const Side& good, const Side& bad) {
    const bool same_size =
        size_of(*good_, good) == size_of(*bad_, bad) || good.count == unknown_room || bad.count == unknown_room;
    return good.peer == bad.peer && good.tag == bad.tag && same_size && same_type(good.type, bad.type) &&
           same_list(good.counts, bad.counts) && same_list(good.peers, bad.peers);
  }

  const Trace* good_;
  const Trace* bad_;
  std::map<std::tuple<Function, SiteId, SiteId>, bool> places_;
  std::map<std::pair<TypeId, TypeId>, bool> types_;
  std::optional<std::pair<StatementSet, StatementSet>> statements_;
};

bool is_cut(const Trace& trace, ProcessId process) {
  return trace[process].ending.fate == Fate::unknown && !trace.gaps.empty();
}

// Walks a thread's calls past its failed polls. Those that end the record are a call that never returned.
class CallCursor {
 public:
  CallCursor(const Trace& trace, ProcessId process, std::size_t number) {
    if (number >= trace[process].threads.size()) return;
    at_.thread = trace[process].threads[number];
    is_cut_ = is_cut(trace, process);
    events_ = trace[at_.thread].events;  // a copy takes its cache with it when it goes
    skip_failed_polls();
  }

  bool done() const { return at_.position == events_.size(); }
  bool is_at_gap() const { return done() && is_cut_; }
  EventRef at() const { return at_; }
  const Call& call() const { return events_.call(at_.position); }
  bool stuck() const { return call().outcome == Outcome::unfinished || call().outcome == Outcome::empty; }

  void advance() {
    ++at_.position;
    skip_failed_polls();
  }

 private:
  void skip_failed_polls() {
    while (at_.position + 1 < events_.size() && call().outcome == Outcome::empty) ++at_.position;
  }

  Sequence events_;
  EventRef at_;
  bool is_cut_ = false;
};

std::optional<Contrast> contrast_at(CallComparer& comparer, const CallCursor& good, const CallCursor& bad) {
  if (good.done() || bad.done()) return Contrast::length;
  const Call& one = good.call();
  const Call& other = bad.call();
  // A loop that polls several things may have been stopped at any of them.
  const bool both_poll = semantics(one.function).form == Form::poll && semantics(other.function).form == Form::poll;
  if (both_poll && good.stuck() && bad.stuck()) return std::nullopt;
  if (both_poll && good.stuck() != bad.stuck()) return Contrast::unfinished;
  if (one.function != other.function) return Contrast::function;
  if (!comparer.same_place(one, other)) return Contrast::place;
  if (!comparer.same_arguments(one, other)) return Contrast::arguments;
  if (good.stuck() != bad.stuck()) return Contrast::unfinished;
  return comparer.same_result(one, other) ? std::nullopt : std::optional(Contrast::result);
}

bool is_in_data(Contrast contrast) { return contrast == Contrast::arguments || contrast == Contrast::result; }

std::optional<Parting> compare_threads(CallComparer& comparer, CallCursor good, CallCursor bad) {
  std::optional<Parting> parting;
  std::optional<Parting> in_gaps;
  for (std::uint64_t calls = 0; !good.done() || !bad.done(); ++calls, good.advance(), bad.advance()) {
    auto contrast = contrast_at(comparer, good, bad);
    if (!contrast) continue;
    if (parting && is_in_data(*contrast) && good.stuck() != bad.stuck()) contrast = Contrast::unfinished;
    const Difference difference{*contrast, calls, good.at(), bad.at()};
    const bool ends = good.is_at_gap() || bad.is_at_gap();
    if (ends || (is_in_data(*contrast) && comparer.differ_in_unknowns(good.call(), bad.call()))) {
      if (!in_gaps) in_gaps = {.first = difference, .in_gaps = true};
      if (ends) break;
      continue;
    }
    if (!parting) {
      parting = {.first = difference};
    } else if (!is_in_data(*contrast)) {
      parting->path = difference;
    }
    if (!is_in_data(*contrast) || good.stuck() != bad.stuck()) break;
  }
  return parting ? parting : in_gaps;
}

auto rank_of_parting(const Parting& parting) {
  return std::tuple(parting.in_gaps, std::max(parting.first.contrast, Contrast::result), parting.first.calls_before);
}

EventRef end_of(const Trace& trace, ProcessId process) {
  const ThreadId thread = trace[process].threads.front();
  return {thread, trace[thread].events.size()};
}

class RunComparer {
 public:
  RunComparer(const Trace& good, const Trace& bad) : good_(&good), bad_(&bad), calls_(good, bad) {}

  Comparison compare() {
    for (std::size_t number = 0; number < good_->processes.size(); ++number) {
      if (!namesake(good_->processes[number], *bad_)) result_.only_in_good.push_back(as<ProcessId>(number));
    }
    for (std::size_t number = 0; number < bad_->processes.size(); ++number) {
      const auto process = as<ProcessId>(number);
      const auto good = namesake(bad_->processes[number], *good_);
      if (!good) {
        result_.only_in_bad.push_back(process);
      } else if (const auto parting = compare_processes(*good, process)) {
        add(process, *parting);
      } else {
        result_.alike.push_back(process);
      }
    }
    std::ranges::stable_sort(result_.partings, {}, rank_of_parting);
    return std::move(result_);
  }

 private:
  using Statement = std::optional<std::pair<Function, SiteId>>;

  static std::optional<ProcessId> namesake(const Process& process, const Trace& other) {
    if (index(process.job) >= other.jobs.size() || index(process.rank) >= other[process.job].size) return std::nullopt;
    return as<ProcessId>(index(other[process.job].first) + index(process.rank));
  }

  static Statement statement_at(const Trace& trace, EventRef event) {
    if (event.thread == ThreadId::none || event.position == trace[event.thread].events.size()) return std::nullopt;
    const Call& call = trace[event.thread].events.call(event.position);
    return std::pair(call.function, call.site);
  }

  std::optional<Parting> compare_processes(ProcessId good, ProcessId bad) {
    const Process& one = (*good_)[good];
    const Process& other = (*bad_)[bad];
    std::optional<Parting> first;
    for (std::size_t number = 0; number < std::max(one.threads.size(), other.threads.size()); ++number) {
      const auto parting = compare_threads(calls_, CallCursor(*good_, good, number), CallCursor(*bad_, bad, number));
      if (parting && (!first || rank_of_parting(*parting) < rank_of_parting(*first))) first = parting;
    }
    if (first || (one.ending.fate == other.ending.fate && one.ending.code == other.ending.code)) return first;
    return Parting{.first = {Contrast::ending, end_of(*bad_, bad).position, end_of(*good_, good), end_of(*bad_, bad)},
                   .in_gaps = is_cut(*good_, good) || is_cut(*bad_, bad)};
  }

  void add(ProcessId process, const Parting& own) {
    const auto [entry, added] = groups_.try_emplace({own.first.contrast, statement_at(*good_, own.first.good),
                                                     statement_at(*bad_, own.first.bad), (*bad_)[process].ending.fate},
                                                    result_.partings.size());
    Parting& group = added ? result_.partings.emplace_back() : result_.partings[entry->second];
    group.in_gaps = own.in_gaps && (added || group.in_gaps);
    group.processes.push_back(process);
    if (!added && group.first.calls_before <= own.first.calls_before) return;
    group.example = process;
    group.first = own.first;
    group.path = own.path;
  }

  const Trace* good_;
  const Trace* bad_;
  CallComparer calls_;
  Comparison result_;
  std::map<std::tuple<Contrast, Statement, Statement, Fate>, std::size_t> groups_;
};

}  // namespace

Comparison compare_runs(const Trace& good, const Trace& bad) { return RunComparer(good, bad).compare(); }

}  // namespace mpirewind
