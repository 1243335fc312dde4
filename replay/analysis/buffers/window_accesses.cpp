#include "replay/analysis/buffers/window_accesses.hpp"

#include <algorithm>

#include "replay/analysis/buffers/access_times.hpp"
#include "replay/diagnosis/rule.hpp"
#include "sim/program/hash.hpp"
#include "traces/requests.hpp"

namespace mpirewind {

WindowAccesses::WindowAccesses(const Trace& trace, HappensBefore& order, Sites unforeseen)
    : trace_(trace),
      order_(order),
      unforeseen_(std::move(unforeseen)),
      signals_(trace),
      exclusive_locks_(trace.processes.size()) {}

// MPI 4.1, 12.7.1. The standard's own examples swap and compare beside other atomic calls.
std::optional<WindowConflict::Sort> WindowAccesses::sort_of(const Manner& one, const Manner& other) {
  using enum WindowConflict::Sort;
  if (!one.updates && !other.updates) return std::nullopt;
  if (!one.is_atomic || !other.is_atomic) return one.updates && other.updates ? writes : read_and_write;
  if (one.element != other.element && !one.element.empty() && !other.element.empty()) return types;
  const auto fits_any = [](Reduction op) { return op == Reduction::none || op == Reduction::no_op; };
  if (one.reduction == other.reduction || fits_any(one.reduction) || fits_any(other.reduction)) return std::nullopt;
  return operators;
}

WindowAccesses::Manner WindowAccesses::manner_of(const Call& call) const {
  if (is_put_or_get(call.function)) return {updates_window(call), fetches(call.function)};
  const std::vector<SignatureRun>& signature =
      trace_.types[call.receive.type != TypeId::none ? call.receive.type : call.send.type].signature;
  return {updates_window(call), fetches(call.function), true, call.reduction,
          signature.empty() ? "" : signature.front().element};
}

void WindowAccesses::entered(const Machine& machine, EventRef event, const Call& call) {
  const ProcessId process = trace_[event.thread].process;
  const Semantics& meaning = semantics(call.function);
  if (meaning.action != Action::window_access && !can_poll(meaning)) signals_.note_message(process);
  if (call.function == Function::Win_sync) syncing_.insert(process);
  if (syncing_.contains(process)) signals_.note_look(order_.mark(event.thread), ValueSignals::own_memory);
  if (meaning.makes == Object::window || meaning.frees == Object::window) overlapping_.follow(trace_, event, call);
  if (!exists(unplaced)) unplaced = overlapping_.unplaced();
  const bool is_on_window = meaning.variant == Variant::fence || meaning.frees == Object::window ||
                            can_poll_window(meaning) || meaning.action == Action::window_start ||
                            meaning.action == Action::window_complete;
  const mpi::Membership own = is_on_window ? machine.state().comms.membership(process, call.comm) : mpi::Membership{};
  if (own.comm == CommId::none) return;
  const auto [entry, is_new] = windows_.try_emplace(own.comm);
  Window& window = entry->second;
  if (is_new) open(window, machine[own.comm]);
  if (meaning.action == Action::window_access) return access(machine, event, call, window, own);
  if (call.outcome != Outcome::rejected) synchronise(event, call, window, own);
  if (meaning.frees != Object::window || ++window.freed_by < window.members.size()) return;
  for (const Member& member : window.members) {
    by_maker_.erase(member.maker);
    overlapping_.forget(member.maker);
  }
  windows_.erase(entry);
}

void WindowAccesses::joined(const Machine& machine, CollectiveId collective, std::uint32_t /*member*/) {
  const CollectiveInstance& making = machine[collective];
  if (!making.full() || semantics(making.first.function).makes != Object::window) return;
  const auto makers = std::make_shared<Makers>();
  for (const Participant& maker : making.participants) {
    makers->push_back(maker.event);
    made_[maker.event] = makers;
  }
  if (making.first.function == Function::Win_allocate_shared) overlapping_.note_shared(makers);
}

void WindowAccesses::open(Window& window, const Communicator& comm) {
  window.members.resize(comm.members.size());
  const auto made = made_.find(comm.origin);
  if (made == made_.end() || made->second->size() != comm.members.size()) return;
  const std::shared_ptr<const Makers> makers = made->second;
  for (std::size_t rank = 0; rank < makers->size(); ++rank) {
    const EventRef maker = (*makers)[rank];
    window.members[rank] = {comm.members[rank], maker, window_memory_of(trace_, trace_.call(maker))};
    by_maker_[maker] = {&window, rank};
    made_.erase(maker);
  }
}

void WindowAccesses::left(const Machine& machine, EventRef event, const Call& call) {
  const ProcessId process = trace_[event.thread].process;
  const Action action = semantics(call.function).action;
  if (call.outcome != Outcome::returned) return;
  if (action == Action::window_wait) {
    const auto [comm, member] = machine.state().comms.membership(process, call.comm);
    const auto window = windows_.find(comm);
    if (window == windows_.end()) return;
    const Clock now = order_.mark(event.thread);
    for (const auto& access : std::exchange(window->second.members[member].exposed, {})) access->completed = now;
  } else if (asks_for_completion(action) && !by_request_.empty()) {
    for_each_completed(trace_, call, [&](Handle request) {
      const auto found = by_request_.extract({process, request});
      if (found && !found.mapped()->completed) found.mapped()->completed = order_.mark(event.thread);
    });
  }
}

void WindowAccesses::complete(std::map<Rank, Accesses>& pending, Rank target, ThreadId thread) {
  const auto [first, end] = raw(target) >= 0 ? pending.equal_range(target) : std::pair(pending.begin(), pending.end());
  if (first == end) return;
  const Clock now = order_.mark(thread);
  for (auto those = first; those != end; ++those) {
    for (const auto& access : those->second) access->completed = access->completed.value_or(now);
  }
  pending.erase(first, end);
}

// MPI 4.1, 12.5 and 12.7: a fence, an unlock and a flush complete accesses at their targets too. MPI_Win_complete and a
// local flush do so only for what has been fetched.
void WindowAccesses::synchronise(EventRef event, const Call& call, Window& window, const mpi::Membership& own) {
  const Semantics& meaning = semantics(call.function);
  Member& origin = window.members[own.member];
  const Rank target = call.send.peer;
  if (meaning.action == Action::window_start) origin.in_group_epoch = true;
  if (meaning.action == Action::window_start || call.function == Function::Win_sync || target == Rank::null) return;
  if (meaning.action == Action::window_lock || meaning.action == Action::window_unlock)
    syncing_.erase(trace_[event.thread].process);
  if (meaning.action == Action::window_lock) {
    origin.locks[target] = locks_exclusively(call) ? Epoch::exclusive : Epoch::shared;
    if (locks_exclusively(call)) ++exclusive_locks_[index(trace_[event.thread].process)];
    // A process that locks its own window for an access of MPI's shows no sign of loading from it.
    const Sequence& events = trace_[event.thread].events;
    const bool is_own = index(target) == own.member && event.position + 1 < events.size() &&
                        semantics(events.call(event.position + 1).function).action != Action::window_access;
    if (is_own || signals_.are_locks_mutexes())
      signals_.note_look(order_.mark(event.thread), is_own ? ValueSignals::own_memory : ValueSignals::some_lock);
    return;
  }
  complete(origin.fetching, target, event.thread);
  if (meaning.action == Action::window_complete) {
    origin.in_group_epoch = false;
    for (const auto& [rank, accesses] : std::exchange(origin.storing, {})) {
      for (const auto& access : accesses) window.members[index(rank)].exposed.emplace_back(access)->is_closed = true;
    }
  }
  if (!is_local_flush(call.function)) complete(origin.storing, target, event.thread);
  if (meaning.action == Action::window_unlock) {
    const auto lock = origin.locks.extract(target);
    if (lock && lock.mapped() == Epoch::exclusive) --exclusive_locks_[index(trace_[event.thread].process)];
  }
  if (meaning.variant == Variant::fence) ++origin.fences;
}

void WindowAccesses::access(const Machine& machine, EventRef event, const Call& call, Window& window,
                            const mpi::Membership& own) {
  const Communicator& comm = machine[own.comm];
  const ProcessId process = trace_[event.thread].process;
  const ProcessId target = comm.process_of(own.member, call.send.peer);
  if (target == ProcessId::none) return;
  Member& origin = window.members[own.member];
  Member& there = window.members[index(call.send.peer)];
  Footprint bytes = there.memory ? target_footprint(trace_, call, *there.memory) : Footprint::unknown();
  if (!bytes.known() && !exists(unplaced)) unplaced = event;
  const auto lock =
      origin.locks.contains(call.send.peer) ? origin.locks.find(call.send.peer) : origin.locks.find(Rank::any);
  const Epoch epoch = lock != origin.locks.end() ? lock->second : origin.in_group_epoch ? Epoch::group : Epoch::fence;
  const Manner manner = manner_of(call);
  const ValueSignals::Place place = hash_of(own.comm, target, bytes.low()) | 1U;
  const auto added = std::make_shared<Access>(
      Access{event, site_key(call), std::move(bytes), epoch, origin.fences, place, order_.mark(event.thread)});
  added->syncs = syncing_.contains(process);
  added->holds_mutex = exclusive_locks_[index(process)] > 0;
  if (fetches(call.function)) note_look(*added, target, call, manner);
  const bool is_foreseen = machine.fidelity() == Fidelity::exact || !unforeseen_.contains({event.thread, added->site});
  if (added->bytes.empty() || !is_foreseen) return;
  const std::optional<std::int64_t> size = there.memory->size;
  if (added->bytes.low() < 0 || (size && added->bytes.high() > *size)) {
    if (size && strayed_.emplace(added->site, process).second)
      strays.push_back({event, target, added->bytes.low(), added->bytes.high(), *size});
    return;
  }
  if (call.outcome == Outcome::rejected || call.outcome == Outcome::empty) return;

  added->window = there.maker;
  if (epoch >= Epoch::shared) note_signals_of(there, *added, manner);
  compare_through_overlaps(machine, there, *added, manner);
  compare_with_those_of(machine, there, *added, manner);
  const auto [entry, is_new] =
      window.kept.try_emplace(hash_of(place, added->bytes.high(), added->site, event.thread, epoch, call.reduction,
                                      call.receive.type, call.receive.count));
  Kept& kept = entry->second;
  // Of two alike that are pending, the first stands for both.
  if (!is_new && !kept.access->completed && !kept.access->is_closed) return;
  if (!is_new) kept.index->erase(kept.place);
  BoundsIndex<const Access*>& like_it = there.by_manner[manner];
  kept = {added, &like_it, like_it.insert(added->bytes, added.get())};
  (fetches(call.function) ? origin.fetching : origin.storing)[call.send.peer].push_back(added);
  if (fetches(call.function) && raw(call.request) >= 0) by_request_[{process, call.request}] = added;
  if (window.kept.size() > window.next_sweep) forget_completed(window, comm);
}

void WindowAccesses::compare_with_those_of(const Machine& machine, const Member& target, const Access& added,
                                           const Manner& manner) {
  for (const auto& [theirs, others] : target.by_manner) {
    // Accumulates are atomic only among those to one target of one window.
    const std::optional<WindowConflict::Sort> sort =
        target.maker == added.window ? sort_of(theirs, manner) : sort_of({theirs.updates}, {manner.updates});
    if (!sort) continue;
    others.any_near(added.bytes, [&](const Access* earlier) {
      compare(machine, *earlier, added,
              {.sort = *sort,
               .target = target.process,
               .after_change = machine.fidelity() != Fidelity::exact,
               .through_two_windows = earlier->window != added.window});
      return false;
    });
  }
}

void WindowAccesses::compare_through_overlaps(const Machine& machine, const Member& target, Access& added,
                                              const Manner& manner) {
  for (const auto& [maker, shift] : overlapping_.of(target.maker)) {
    const auto found = by_maker_.find(maker);
    if (found == by_maker_.end()) continue;
    const std::vector<Member>& members = found->second.first->members;
    const auto origin = std::ranges::find(members, trace_[added.event.thread].process, &Member::process);
    if (origin != members.end()) added.other_fences.emplace_back(maker, origin->fences);
    Access there = added;
    there.bytes = added.bytes.shifted(shift);
    compare_with_those_of(machine, members[found->second.second], there, manner);
  }
}

std::uint64_t WindowAccesses::Access::fences_on(EventRef other) const {
  const auto found = std::ranges::find(other_fences, other, &std::pair<EventRef, std::uint64_t>::first);
  return found == other_fences.end() ? 0 : found->second;
}

bool WindowAccesses::is_wait(EventRef read, const Call& call) {
  const auto [waits, is_new] = waiting_sites_.try_emplace({read.thread, site_key(call)});
  if (is_new) waits->second = waits_for_value(trace_, read);
  return waits->second;
}

// A large plain read is one of data, unless a loop waits on it, and so is one that races without an exclusive lock. A
// sum mostly hands out tasks, and orders nothing.
void WindowAccesses::note_look(Access& read, ProcessId target, const Call& call, const Manner& manner) {
  const bool adds = manner.reduction == Reduction::sum;
  const bool waits = !adds && is_wait(read.event, call);
  if (!waits && !manner.is_atomic && size_of(trace_, call.send) > Bytes{signal_bytes_max}) return;
  signals_.note_look(read.started, read.place, target, !manner.is_atomic);
  if (waits) signals_.note_signal(read.place);
  read.may_be_signal = manner.is_atomic ? !adds : read.epoch == Epoch::exclusive;
}

void WindowAccesses::note_signals_of(const Member& target, const Access& added, const Manner& manner) {
  for (const auto& [theirs, others] : target.by_manner) {
    const bool reads_theirs = added.may_be_signal && theirs.updates;
    if (!reads_theirs && !(manner.updates && theirs.fetches)) continue;
    others.any_near(added.bytes, [&](const Access* earlier) {
      if (earlier->started.owner == added.started.owner ||
          (earlier->completed && earlier->completed->precedes(added.started)))
        return false;
      if (reads_theirs) signals_.note_signal(added.place);
      if (manner.updates && earlier->may_be_signal) signals_.note_signal(earlier->place);
      return false;
    });
  }
}

// A signal may show itself only later in the run, so of each two lines and origins the first pair without one is kept.
bool WindowAccesses::may_be_ordered_by_value(const Machine& machine, const Access& earlier, const Access& later,
                                             WindowConflict conflict) {
  const ValueSignals::Party first{earlier.event, earlier.started, earlier.place, earlier.syncs, earlier.holds_mutex};
  const ValueSignals::Party second{later.event, later.started, later.place, later.syncs, later.holds_mutex};
  std::optional<ValueSignals::Places> looks = signals_.looks_between(machine, first, second);
  if ((!looks || !signals_.has_signal(*looks)) && !earlier.started.precedes(later.started)) {
    if (auto back = signals_.looks_between(machine, second, first)) (looks ? *looks : looks.emplace()).merge(*back);
  }
  if (!looks) return false;
  conflict.met_in_time =
      compares_times && !may_have_waited_for(trace_, second, first) && !may_have_waited_for(trace_, first, second);
  if (conflict.met_in_time) looks->clear();
  auto& awaiting = awaiting_signal_[{earlier.site, later.site, earlier.started.owner, later.started.owner}];
  if (!exists(awaiting.first.first) || (signals_.has_signal(awaiting.second) && !signals_.has_signal(*looks)))
    awaiting = {conflict, *std::move(looks)};
  return true;
}

std::vector<WindowConflict> WindowAccesses::left_to_values(bool with_signal) const {
  std::vector<WindowConflict> pairs;
  for (const auto& [key, awaiting] : awaiting_signal_) {
    if (signals_.has_signal(awaiting.second) == with_signal) pairs.push_back(awaiting.first);
  }
  return pairs;
}

bool WindowAccesses::are_synchronised(const Access& earlier, const Access& later) {
  if (earlier.completed && earlier.completed->precedes(later.started)) return true;
  // A fence completes the accesses of its own window, and keeps those that follow it behind what was complete before.
  if (earlier.window != later.window) {
    const auto precedes = [](const Access& one, const Access& other) {
      if (one.epoch == Epoch::fence && other.fences_on(one.window) > one.fences) return true;
      return one.completed && other.epoch == Epoch::fence && other.fences > one.fences_on(other.window);
    };
    return precedes(earlier, later) || precedes(later, earlier) || earlier.is_closed ||
           (earlier.started.owner == later.started.owner && earlier.event.thread != later.event.thread);
  }
  if (earlier.fences != later.fences && (earlier.epoch == Epoch::fence || later.epoch == Epoch::fence)) return true;
  // What orders the threads of a process is not in the trace.
  if (earlier.started.owner == later.started.owner)
    return earlier.is_closed || earlier.event.thread != later.event.thread;
  return std::min(earlier.epoch, later.epoch) >= Epoch::shared &&
         std::max(earlier.epoch, later.epoch) == Epoch::exclusive;
}

void WindowAccesses::compare(const Machine& machine, const Access& earlier, const Access& later,
                             WindowConflict conflict) {
  using enum WindowConflict::Sort;
  const bool is_one_origin = earlier.started.owner == later.started.owner;
  // MPI keeps the accumulates of one origin in order (12.7.2).
  if (are_synchronised(earlier, later) || (is_one_origin && conflict.sort == operators)) return;
  // Each process is named once for a pair of lines.
  const auto key_for = [&](const Access& one) {
    return std::tuple(std::min(earlier.site, later.site), std::max(earlier.site, later.site), one.started.owner,
                      conflict.sort);
  };
  if (reported_.contains(key_for(earlier)) && reported_.contains(key_for(later))) return;
  const std::optional<bool> overlap = OverlapTest::of(earlier.bytes, later.bytes);
  if (!overlap && !exists(unplaced)) unplaced = later.event;
  if (overlap != true) return;
  conflict.first = earlier.event;
  conflict.second = later.event;
  conflict.low = std::max(earlier.bytes.low(), later.bytes.low());
  conflict.high = std::min(earlier.bytes.high(), later.bytes.high());
  conflict.is_passive = std::max(earlier.epoch, later.epoch) >= Epoch::shared;
  if (conflict.is_passive && !is_one_origin && may_be_ordered_by_value(machine, earlier, later, conflict)) return;
  reported_.insert({key_for(earlier), key_for(later)});
  if (conflict.sort == read_and_write && conflict.is_passive && !is_one_origin) {
    const Access& read = updates_window(trace_.call(earlier.event)) ? later : earlier;
    if (read.bytes.high() - read.bytes.low() <= signal_bytes_max && waits_for_value(trace_, read.event))
      conflict.sort = polled;
  }
  conflicts.push_back(conflict);
}

void WindowAccesses::forget_completed(Window& window, const Communicator& comm) {
  constexpr std::size_t kept_at_least = 1024;
  std::map<std::size_t, std::uint64_t> known_to_all;  // by process
  std::erase_if(window.kept, [&](const auto& entry) {
    const std::optional<Clock>& completed = entry.second.access->completed;
    if (!completed) return false;
    const auto [known, is_new] = known_to_all.try_emplace(completed->owner, UINT64_MAX);
    for (std::size_t member = 0; is_new && member < comm.members.size(); ++member)
      known->second = std::min(known->second, order_.now(comm.members[member]).of(completed->owner));
    if (known->second < completed->own) return false;
    entry.second.index->erase(entry.second.place);
    return true;
  });
  window.next_sweep = std::max({2 * window.kept.size(), 16 * comm.members.size(), kept_at_least});
}

}  // namespace mpirewind
