#include "traces/recorder/buffer_watch.hpp"

#include <unistd.h>

#include "traces/recorder/buffer_digest.hpp"
#include "traces/recorder/state.hpp"

namespace mpirewind::recorder {
namespace {

using ConflictKind = LoggedConflict::Kind;

// A flag or a mutex that does not order two accesses is found only in a run that breaks it. So a site's first Puts and
// Gets come late, each by another time.
void delay_plain_access(const Invocation& call) {
  constexpr std::uint64_t delayed_uses = 16;
  constexpr std::uint64_t delay_max_us = 2000;
  if (call.site->uses >= delayed_uses || !is_put_or_get(call.binding->function)) return;
  usleep(static_cast<useconds_t>((mix(mix(0, state->clock.origin()), state->clock.now()) >> 32U) % delay_max_us));
}

// A call that may tell the program that a message has arrived, or in which the library may come to read one.
bool may_wait(const Semantics& meaning) {
  const bool is_local = meaning.action == Action::local || meaning.action == Action::acquire ||
                        meaning.action == Action::release || meaning.action == Action::start ||
                        meaning.action == Action::mark_ready || meaning.action == Action::window_access;
  return meaning.form == Form::blocking && (!is_local || meaning.frees == Object::request);
}

// MPI 4.1, 12.5: all of these complete accesses at their origin.
bool frees_origin_buffers(const Invocation& call) {
  const Semantics& meaning = *call.meaning;
  return meaning.variant == Variant::fence || meaning.frees == Object::window ||
         meaning.action == Action::window_complete || meaning.action == Action::window_unlock ||
         (meaning.variant == Variant::flush && call.binding->function != Function::Win_sync);
}

// One of them may write while this one is in MPI, whether it makes calls or not.
bool may_have_threads() { return state->thread_level > 0 || state->threads_numbered > 1; }

bool is_beside_another_call(const Invocation& call) {
  const std::scoped_lock lock(state->threads_mutex);
  return std::ranges::any_of(state->threads,
                             [&](const ThreadState& other) { return &other != call.thread && other.depth > 0; });
}

ConflictKind kind_of(const CallBuffer& first, const CallBuffer& second) {
  if (!second.is_written) return ConflictKind::read_after_write;
  return first.is_written ? ConflictKind::write_after_write : ConflictKind::write_after_read;
}

}  // namespace

BufferWatch::Moment BufferWatch::moment_of(const Invocation& call) {
  return {call.thread->number, call.thread->finished_calls};
}

BufferWatch::Holder BufferWatch::holder_of(const Invocation& call) {
  return {Holder::Kind::call, call.thread->number, static_cast<std::int64_t>(call.depth)};
}

std::vector<BufferWatch::Holder> BufferWatch::holders_of(const Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  std::vector<Holder> holders;
  if (call.has(Role::new_request)) holders.push_back(holder_of(fixed.request));
  if (call.has(Role::window)) holders.push_back({Holder::Kind::window, raw(fixed.comm), raw(fixed.send.peer)});
  if (call.meaning->variant == Variant::split_begin) holders.push_back({Holder::Kind::file, raw(fixed.comm)});
  if (call.binding->function == Function::Buffer_attach) holders.push_back({Holder::Kind::attachment});
  if (holders.empty()) holders.push_back(holder_of(call));
  return holders;
}

// The few that a call lists are enough, since they come again.
void BufferWatch::note(Invocation& call, ConflictKind kind, Moment first, Moment second, Clear clear) {
  constexpr std::size_t listed_max = 16;
  const Moment now = moment_of(call);
  const auto counted = [&](Moment then) {
    return then.thread == now.thread ? CountedCall{.count = static_cast<std::int64_t>(now.calls - then.calls)}
                                     : CountedCall{then.thread, static_cast<std::int64_t>(then.calls)};
  };
  const bool is_blind_spot =
      kind == ConflictKind::unreadable || kind == ConflictKind::irregular || kind == ConflictKind::sampled;
  if (call.conflicts.size() >= (is_blind_spot ? 1 : listed_max * LoggedConflict::fields)) return;
  const auto numbers = LoggedConflict{kind, counted(first), counted(second), clear[0], clear[1]}.numbers();
  call.conflicts.insert(call.conflicts.end(), numbers.begin(), numbers.end());
}

std::optional<BufferWatch::Clear> BufferWatch::overlap_of(Invocation& call, const CallBuffer& first,
                                                          const CallBuffer& second, Moment second_started) {
  if (!first.is_written && !second.is_written) return std::nullopt;
  const std::optional<bool> overlap = OverlapTest::of(first.bytes, second.bytes);
  if (!overlap) note(call, ConflictKind::irregular, second_started, second_started);
  if (overlap != true) return std::nullopt;
  return Clear{first.bytes.bytes_before(second.bytes.low()), second.bytes.bytes_before(first.bytes.low())};
}

// A short message may stop before another buffer. If it does not, it reaches the nearest, so one on each side will do.
void BufferWatch::note_overlaps(Invocation& call, const CallBuffer& buffer, Moment started,
                                const BoundsIndex<Number>& others) {
  std::array<std::optional<std::pair<Clear, Number>>, 2> nearest;
  others.any_near(buffer.bytes, [&](Number number) {
    Pending& earlier = pending_.at(number);
    // A callback works on the buffers of the call that it is in.
    const Holder& holder = earlier.holders.front();
    if (holder.kind == Holder::Kind::call && holder.object == call.thread->number) return false;
    const std::optional<Clear> clear = overlap_of(call, earlier.buffer, buffer, started);
    if (!clear) return false;
    if (clear->back() == 0) earlier.digest.reset();
    auto& best = nearest.at(clear->back() > 0 ? 1 : 0);
    if (!best || *clear < best->first) best = {*clear, number};
    return *clear == Clear{};
  });
  for (const auto& found : nearest) {
    if (!found) continue;
    const Pending& earlier = pending_.at(found->second);
    note(call, kind_of(earlier.buffer, buffer), earlier.started, started, found->first);
  }
}

void BufferWatch::start(Invocation& call, std::span<const CallBuffer> buffers, Moment started,
                        const std::vector<Holder>& holders) {
  const bool is_ready_list = call.meaning->action == Action::mark_ready;
  for (const CallBuffer& buffer : buffers) {
    if (!buffer.bytes.known()) note(call, ConflictKind::irregular, started, started);
    for (const CallBuffer* half = buffers.data(); half != &buffer && !is_ready_list; ++half) {
      if (half->may_be_result || buffer.may_be_result) continue;
      if (const auto clear = overlap_of(call, *half, buffer, started))
        note(call, kind_of(*half, buffer), started, started, *clear);
    }
    if (buffer.bytes.empty()) continue;
    note_overlaps(call, buffer, started, written_);
    if (buffer.is_written) note_overlaps(call, buffer, started, read_);
  }
  for (const CallBuffer& buffer : buffers) hold(call, buffer, started, holders);
}

void BufferWatch::hold(Invocation& call, const CallBuffer& buffer, Moment started, const std::vector<Holder>& holders) {
  if (buffer.bytes.empty()) return;
  const Number number = next_++;
  Pending& pending = pending_[number] = {buffer, started, holders, index_of(buffer).insert(buffer.bytes, number)};
  for (const Holder& holder : holders) by_holder_.emplace(holder, number);
  const auto overwrites_it = [&](Number other) {
    const Footprint& written = pending_.at(other).buffer.bytes;
    return written.bytes_before(buffer.bytes.low()) == 0 && OverlapTest::of(written, buffer.bytes) != false;
  };
  // Only another thread could change the buffer of a blocking call.
  const bool can_change = holders.front().kind != Holder::Kind::call || may_have_threads();
  if (buffer.is_in_place && holders.front().kind == Holder::Kind::request)
    in_place_.try_emplace(number, buffer.bytes, buffer.holds_sums, library_threads_);
  if (buffer.is_written || !can_change || written_.any_near(buffer.bytes, overwrites_it)) return;
  pending.digest = digest_of_memory(buffer.bytes);
  if (!pending.digest) return note(call, ConflictKind::unreadable, started, started);
  pending.intact = moment_of(call);
  pending.first_wait = waits_;
  by_due_.emplace(pending.due = waits_ + 1, number);
}

void BufferWatch::start_persistent(Invocation& call) {
  if (call.meaning->action == Action::mark_ready) {
    const auto send = persistent_.find(call.logged.fixed.handle);
    if (send == persistent_.end()) return;
    std::vector<CallBuffer> ready;
    for (const std::int64_t partition : call.list(CallList::items)) {
      if (partition >= 0 && partition < std::ssize(send->second.buffers))
        ready.push_back(send->second.buffers[partition]);
    }
    return start(call, ready, moment_of(call), {holder_of(send->first)});
  }
  for (const Handle request : call.requests) {
    const auto made = persistent_.find(request);
    if (made == persistent_.end() || state->requests[request].active) continue;
    // A partition is the program's until it is marked ready.
    if (state->requests[request].is_partitioned_send) continue;
    start(call, made->second.buffers, made->second.made, {holder_of(request)});
  }
}

void BufferWatch::compare(Invocation& call, Pending& pending) {
  const bool was_just_compared = pending.intact == moment_of(call) && pending.started != pending.intact;
  if (!pending.digest || (was_just_compared && !may_have_threads())) return;
  const std::optional<std::uint64_t> digest = digest_of_memory(pending.buffer.bytes);
  if (digest == pending.digest) {
    pending.intact = moment_of(call);
    return;
  }
  note(call, digest ? ConflictKind::changed : ConflictKind::unmapped, pending.started, pending.intact);
  pending.digest.reset();
}

void BufferWatch::judge_in_place(Invocation& call, Number number) {
  const auto watch = in_place_.find(number);
  if (watch == in_place_.end()) return;
  const Pending& pending = pending_.at(number);
  if (const auto kind = watch->second.verdict()) note(call, *kind, pending.started, pending.intact);
}

// At the first, second, fourth wait and so on, which tells roughly where a change lies at little cost.
void BufferWatch::compare_those_due(Invocation& call) {
  ++waits_;
  while (!by_due_.empty() && by_due_.begin()->first <= waits_) {
    const Number number = by_due_.extract(by_due_.begin()).value().second;
    Pending& pending = pending_.at(number);
    compare(call, pending);
    if (pending.digest) by_due_.emplace(pending.due = 2 * waits_ - pending.first_wait, number);
  }
}

void BufferWatch::release(Holder first, Holder last, Invocation* call) {
  for (auto next = by_holder_.lower_bound({first, 0}); next != by_holder_.end() && next->first <= last;) {
    const auto [found_under, number] = *next;
    Pending& pending = pending_.at(number);
    if (call != nullptr) compare(*call, pending);
    if (call != nullptr) judge_in_place(*call, number);
    in_place_.erase(number);
    for (const Holder& holder : pending.holders) by_holder_.erase({holder, number});
    by_due_.erase({pending.due, number});
    index_of(pending.buffer).erase(pending.place);
    pending_.erase(number);
    next = by_holder_.lower_bound({found_under, number});
  }
}

void BufferWatch::enter(Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  const Semantics& meaning = *call.meaning;
  delay_plain_access(call);
  call.conflicts.clear();
  const bool makes_progress = may_wait(meaning) || meaning.form == Form::poll;
  for (auto& [number, watch] : in_place_) watch.end_gap(makes_progress);
  if (makes_progress) compare_those_due(call);
  if (meaning.action == Action::start || meaning.action == Action::mark_ready) {
    start_persistent(call);
  } else if (meaning.form == Form::persistent) {
    persistent_[fixed.request] = {buffers_of(call), moment_of(call)};
  } else if (const std::vector<CallBuffer> buffers = buffers_of(call); !buffers.empty()) {
    start(call, buffers, moment_of(call), holders_of(call));
  }
  if (!call.conflicts.empty()) call.add_list(CallList::conflicts, call.conflicts);
}

[[gnu::noinline]] void BufferWatch::complete(Invocation& call, Handle request) {
  release(holder_of(request), holder_of(request), &call);
}

[[gnu::noinline]] void BufferWatch::forget(Handle request) {
  release(holder_of(request), holder_of(request), nullptr);
  persistent_.erase(request);
}

void BufferWatch::leave(Invocation& call) {
  const CallFields& fixed = call.logged.fixed;
  release(holder_of(call), holder_of(call), &call);
  if (frees_origin_buffers(call)) {
    const bool has_target = call.has(Role::dest);
    release({Holder::Kind::window, raw(fixed.comm), has_target ? raw(fixed.send.peer) : INT64_MIN},
            {Holder::Kind::window, raw(fixed.comm), has_target ? raw(fixed.send.peer) : INT64_MAX}, &call);
  } else if (call.binding->function == Function::Buffer_detach || call.meaning->action == Action::finalize) {
    release({Holder::Kind::attachment}, {Holder::Kind::attachment}, nullptr);
  } else if (call.meaning->variant == Variant::split_end || call.meaning->frees == Object::file) {
    release({Holder::Kind::file, raw(fixed.comm)}, {Holder::Kind::file, raw(fixed.comm)}, &call);
  }
  if (call.depth == 0 && !in_place_.empty()) {
    const InPlaceWatch::Gap gap{fixed.site, in_place_.size(), is_beside_another_call(call)};
    for (auto& [number, watch] : in_place_) {
      if (watch.begin_gap(gap) && !call.found_nothing()) pending_.at(number).intact = moment_of(call);
    }
  }
  if (call.conflicts.size() == call.list(CallList::conflicts).size()) return;
  call.revise();
  call.add_list(CallList::conflicts, call.conflicts);
}

// What is still under way after an error is not known, so none of it is held against the program any longer.
void BufferWatch::reject(Invocation& call) {
  for (const Handle request : call.requests) release(holder_of(request), holder_of(request), nullptr);
  if (call.has(Role::new_request)) forget(call.logged.fixed.request);
  for (const Holder& holder : holders_of(call)) release(holder, holder, nullptr);
}

}  // namespace mpirewind::recorder
