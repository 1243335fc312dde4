#include "replay/analysis/buffers/value_signals.hpp"

#include <algorithm>
#include <span>

#include "traces/first_calls.hpp"
#include "traces/frames.hpp"

namespace mpirewind {
namespace {

// So many are searched for one pair, and at least so many are kept of each process.
constexpr std::size_t looks_max = 4096;

bool is_in_innermost_loop(const Trace& trace, const Frame& inside, const Call& other) {
  const SourceFile* file = trace.source_of(inside);
  if (file == nullptr) return true;
  const auto loop = std::find_if(file->loops.rbegin(), file->loops.rend(),
                                 [&](const SourceLoop& one) { return one.holds(inside.line); });
  if (loop == file->loops.rend() || loop->count > 0) return true;
  return std::ranges::any_of(trace.sites[other.site],
                             [&](const Frame& frame) { return frame.file == inside.file && loop->holds(frame.line); });
}

bool has_call(const Trace& trace, bool (*fits)(const Call&)) {
  return !first_calls_where(trace, [&](ThreadId /*thread*/, const Call& call) { return fits(call); }).empty();
}

}  // namespace

// It comes again with only locks and flushes between, or else it has a loop of the source to itself.
bool waits_for_value(const Trace& trace, EventRef read) {
  const Sequence& events = trace[read.thread].events;
  const Call own = events.call(read.position);
  const Stack& stack = trace.sites[own.site];
  std::vector<Call> neighbours;
  for (const Position step : {Position{1}, UINT64_MAX}) {
    for (Position at = read.position + step; at < events.size(); at += step) {
      const Call& call = events.call(at);
      const Semantics& meaning = semantics(call.function);
      const bool is_access = meaning.action == Action::window_access;
      if (is_access && call.site == own.site && call.function == own.function)
        return call.displacement == own.displacement && call.send.peer == own.send.peer;
      if (is_access ? !updates_window(call) : can_poll(meaning)) continue;
      neighbours.push_back(call);
      break;
    }
  }
  return !neighbours.empty() && std::ranges::any_of(stack, [&](const Frame& frame) {
    return std::ranges::none_of(neighbours,
                                [&](const Call& other) { return is_in_innermost_loop(trace, frame, other); });
  });
}

ValueSignals::ValueSignals(const Trace& trace)
    : trace_(trace),
      are_locks_mutexes_(has_call(
          trace, [](const Call& call) { return call.function == Function::Win_lock && locks_exclusively(call); })),
      shares_memory_(has_call(trace, [](const Call& call) { return call.function == Function::Win_allocate_shared; })),
      looks_(trace.processes.size()),
      has_sent_(trace.processes.size(), true) {}

void ValueSignals::note_look(const HappensBefore::Clock& moment, Place place, ProcessId target, bool is_plain) {
  std::vector<Look>& looks = looks_[moment.owner];
  if (has_sent_[moment.owner] || looks.back().place != place || looks.back().is_plain != is_plain)
    looks.push_back({moment.own, moment.own, place, target, is_plain});
  looks.back().last = moment.own;
  has_sent_[moment.owner] = false;
  if (looks.size() < 2 * looks_max) return;
  // The older half becomes one look, at a signal if any was.
  const auto older = std::span(looks).first(looks_max);
  const auto signal = std::ranges::find_if(older, [&](const Look& look) { return signals_.contains(look.place); });
  const Look kept = signal != older.end() ? *signal : older.back();
  older.back() = {older.front().first, older.back().last, kept.place, kept.target};
  looks.erase(looks.begin(), looks.begin() + looks_max - 1);
}

bool ValueSignals::has_signal(const Places& places) const {
  return std::ranges::any_of(places, [&](Place place) { return signals_.contains(place); });
}

const ValueSignals::Stretch& ValueSignals::stretch_from(const Machine& machine, EventRef access) {
  const Sequence& events = trace_[access.thread].events;
  const Handle window = events.call(access.position).comm;
  Stretch& stretch = stretches_[{access.thread, window}];
  if (access.position >= stretch.begin && access.position < stretch.end) return stretch;
  stretch = {access.position, access.position};
  for (Position& at = stretch.end; at < events.size(); ++at) {
    const Call& call = events.call(at);
    const Semantics& meaning = semantics(call.function);
    const bool waits_for_all = meaning.form == Form::blocking &&
                               (meaning.pattern == Pattern::barrier || meaning.pattern == Pattern::allreduce);
    if (waits_for_all && (call.comm == window || (call.comm == Handle::world && trace_.jobs.size() == 1))) break;
    const bool completes = completes_accesses(meaning) && call.comm == window;
    if (completes || meaning.action == Action::complete) stretch.local_completions.push_back(at);
    if (completes && !is_local_flush(call.function))
      stretch.remote_completions[raw(call.send.peer) >= 0 ? call.send.peer : Rank::any].push_back(at);
    const auto [comm, member] = machine.state().comms.membership(trace_[access.thread].process, call.comm);
    const ProcessId peer = comm == CommId::none ? ProcessId::none : machine[comm].process_of(member, call.send.peer);
    const bool updates = meaning.action == Action::window_access && updates_window(call);
    if (updates) stretch.last_updates[peer] = at;
    if (call.send.tag != Tag::none || meaning.action == Action::start) stretch.last_sends[peer] = at;
    if (meaning.pattern != Pattern::none) stretch.last_collectives[comm] = at;
    if (call.function == Function::Win_sync) stretch.last_sync = at;
    if (updates || (call.function == Function::Win_unlock && are_locks_mutexes_)) stretch.last_sign = at;
  }
  return stretch;
}

std::optional<Position> ValueSignals::completion_of(const Stretch& stretch, EventRef access) const {
  const Call& call = trace_[access.thread].events.call(access.position);
  std::optional<Position> first;
  const auto look_in = [&](const std::vector<Position>& completions) {
    const auto next = std::ranges::upper_bound(completions, access.position);
    if (next != completions.end()) first = std::min(first.value_or(*next), *next);
  };
  if (fetches(call.function)) look_in(stretch.local_completions);
  for (const Rank target : {call.send.peer, Rank::any}) {
    if (const auto found = stretch.remote_completions.find(target); found != stretch.remote_completions.end())
      look_in(found->second);
  }
  return first;
}

bool ValueSignals::gives_sign(const Machine& machine, const Stretch& stretch, Position after, ProcessId other) {
  const auto passes_other_by = [&](const auto& collective) {
    const auto& [comm, position] = collective;
    return position > after && (comm == CommId::none || std::ranges::count(machine[comm].members, other) == 0);
  };
  return stretch.last_sign > after || std::ranges::any_of(stretch.last_collectives, passes_other_by) ||
         std::ranges::any_of(stretch.last_sends,
                             [&](const auto& send) { return send.second > after && send.first != other; });
}

// By the looks that `later` knows of, and that did not come before `earlier`. A store is seen only in the memory of
// the process that makes it, or in memory that is shared.
ValueSignals::Places ValueSignals::places_looked_at(const Party& earlier, const Party& later,
                                                    bool by_store_alone) const {
  Places places;
  std::size_t seen = 0;
  for (std::size_t process = 0; process < looks_.size(); ++process) {
    const std::vector<Look>& looks = looks_[process];
    const std::uint64_t last = later.started.of(process) - (process == later.started.owner ? 1 : 0);
    for (auto look = std::make_reverse_iterator(std::ranges::upper_bound(looks, last, {}, &Look::first));
         look != looks.rend() && look->last > earlier.started.of(process); ++look) {
      if (look->is_plain && (look->place == earlier.place || look->place == later.place)) continue;
      if (++seen > looks_max) return places;
      if (by_store_alone && !shares_memory_ && index(look->target) != earlier.started.owner) continue;
      if (earlier.holds_mutex || later.holds_mutex) return {held_lock};
      places.insert(look->place);
      if (signals_.contains(look->place)) return places;
    }
  }
  return places;
}

std::optional<ValueSignals::Places> ValueSignals::looks_between(const Machine& machine, const Party& earlier,
                                                                const Party& later) {
  const auto if_any = [&] {
    Places places = places_looked_at(earlier, later);
    return places.empty() ? std::nullopt : std::optional(std::move(places));
  };
  if (trace_[trace_[earlier.event.thread].process].threads.size() > 1) return if_any();
  const Stretch& stretch = stretch_from(machine, earlier.event);
  const std::optional<Position> completion = completion_of(stretch, earlier.event);
  if (!completion) return std::nullopt;
  const ProcessId other = trace_[later.event.thread].process;
  if (!gives_sign(machine, stretch, *completion, other)) {
    // Only the first MPI_Win_sync under a lock is logged.
    const Call& completing = trace_[earlier.event.thread].events.call(*completion);
    const bool may_sync =
        stretch.last_sync > *completion || ((earlier.syncs || stretch.last_sync > earlier.event.position) &&
                                            semantics(completing.function).action != Action::window_unlock);
    return may_sync && if_any() ? std::optional(places_looked_at(earlier, later, true)) : std::nullopt;
  }
  // A process can look into its own window without any call.
  const auto update = stretch.last_updates.find(other);
  if (update != stretch.last_updates.end() && update->second > *completion) return places_looked_at(earlier, later);
  return if_any();
}

}  // namespace mpirewind
