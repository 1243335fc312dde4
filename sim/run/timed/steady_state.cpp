#include "sim/run/timed/steady_state.hpp"

#include <algorithm>
#include <cmath>

#include "sim/program/hash.hpp"
#include "sim/run/timed/tag_lines.hpp"

namespace mpirewind {
namespace {

constexpr double same_instant = EventQueue::same_instant;
// Times are reported in whole nanoseconds, so what a round adds is measured over many calls.
constexpr std::uint64_t trial_calls = 20'000;

// Tags may count the cycles.
std::uint64_t hash_but_for_tags(ThreadId thread, const Call& call) {
  return hash_of(thread, call.function, call.comm, call.handle, call.made, call.request, call.items, call.value);
}

std::int64_t objects_made_by(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  const auto counts = [](Object object) { return object != Object::none && object != Object::request ? 1 : 0; };
  return (call.made == Handle::null ? 0 : counts(meaning.makes)) - counts(meaning.frees);
}

}  // namespace

SteadyState::SteadyState(Machine& machine, EventQueue& events, Injector& injector, const ClockSpec& clock)
    : machine_(&machine), events_(&events), injector_(&injector), clock_(&clock) {
  const Program& program = machine.program();
  const std::optional<Repetition> repetition = program.repetition();
  if (!clock.skips_after || !repetition || !program.cycles()->jobs.empty()) return;
  repetition_ = *repetition;
  if (repetition_.rounds() <= *clock.skips_after) return;
  std::vector<Rounds> rounds(machine.thread_count());
  for (const Loop& loop : program.cycles()->loops) {
    Rounds& own = rounds[index(loop.thread())];
    const Position first = loop.start(repetition_.period.first);
    const Position length = loop.start(repetition_.period.end) - first;
    if (length == 0) continue;
    // Threads of one process keep their order by their recorded times, which would jump one by one.
    if (own.length > 0 || program.trace()[program.process_of(loop.thread())].threads.size() > 1) return;
    own = {first, length, first};
    if (leader_ == ThreadId::none) leader_ = loop.thread();
  }
  if (leader_ == ThreadId::none) return;
  rounds_ = std::move(rounds);
  machine.observe(*this);
}

Duration SteadyState::whole_time(Duration time) const {
  Duration whole = time;
  for (const auto& [moment, length] : gaps_) whole += moment <= time ? length : Duration{};
  return whole;
}

void SteadyState::entered(const Machine& /*machine*/, EventRef event, const Call& call) {
  calls_ += hash_but_for_tags(event.thread, call);
  objects_ += objects_made_by(call);
}

void SteadyState::matched(const Machine& machine, OperationId send, OperationId receive) {
  const EventRef sent = machine[send].origin;
  if (trial_rounds_ == 0 || round_of(sent) == round_of(machine[receive].origin)) return;
  const EventRef again{sent.thread, sent.position + rounds_[index(sent.thread)].length};
  const Program& program = machine.program();
  const Tag tag = program.call(sent).send.tag;
  crosses_rounds_ |= again.position >= program.length(sent.thread) || program.call(again).send.tag != tag;
}

std::uint64_t SteadyState::round_of(EventRef event) const {
  const Rounds& own = rounds_[index(event.thread)];
  return own.length == 0 || event.position < own.first ? 0 : (event.position - own.first) / own.length;
}

// The same for the calls of one statement that lie equally far from the leader's round.
std::uint64_t SteadyState::key_of(EventRef event) const {
  const Rounds& own = rounds_[index(event.thread)];
  return hash_of(event.thread, event.position - (event.position >= own.first ? round_ * own.length : 0));
}

SteadyState::Snapshot SteadyState::take_snapshot() {
  const mpi::State& state = machine_->state();
  std::uint64_t sum = hash_of(std::exchange(calls_, 0), objects_, machine_->fidelity());
  for (std::size_t thread = 0; thread < rounds_.size(); ++thread)
    sum += hash_of(key_of(state.cursor(as<ThreadId>(thread))), state.threads[thread].phase);
  for (std::size_t slot = 0; slot < state.operations.slots(); ++slot) {
    const Operation& one = state[as<OperationId>(slot)];
    if (one.held || one.pending)
      sum += hash_of(key_of(one.origin), one.part, one.complete, one.matched, one.arrived, one.peer, one.size.count);
  }
  return {round_, machine_->steps(), events_->seconds(), sum, events_->under_way()};
}

bool SteadyState::are_alike(const Snapshot& one, const Snapshot& other) {
  const EventQueue::UnderWay& ours = one.under_way;
  return one.state == other.state && ours.what == other.under_way.what &&
         std::abs(ours.ages - other.under_way.ages) <= same_instant * static_cast<double>(ours.count);
}

bool SteadyState::pass_boundary(ThreadId thread) {
  Rounds& own = rounds_[index(thread)];
  std::uint64_t round = round_of(machine_->cursor(thread));
  crosses_rounds_ |= machine_->requests().bears_on(machine_->cursor(thread));
  if (round == own.jumps_from) {
    round += jump_;
    machine_->skip_to({thread, own.first + round * own.length});
    skipped_calls_ += jump_ * own.length;
    if (thread == leader_) settled_from_ = round;
  }
  own.next = round + 1 < repetition_.rounds() ? own.first + (round + 1) * own.length : UINT64_MAX;
  if (thread != leader_) return false;
  round_ = round;
  // What happens at one instant comes in no fixed order.
  if (round_ >= *clock_->skips_after && round_ % stride_ == 0 &&
      (own.jumps_from == UINT64_MAX || round_ > own.jumps_from))
    events_->after_this_instant([this] { compare_states(); });
  return std::exchange(faults_have_moved_, false);
}

void SteadyState::compare_states() {
  const Snapshot now = take_snapshot();
  const std::uint64_t steps = now.steps - std::exchange(looked_at_, now.steps);
  if (trial_rounds_ > 0) {
    if (round_ >= saved_->round + trial_rounds_) faults_have_moved_ = end_trial(now);
  } else if (steps < machine_->footprint() / 4) {
    stride_ *= 2;
    saved_.reset();
  } else if (saved_ && are_alike(*saved_, now)) {
    begin_trial(now);
  } else if (!saved_ || round_ - saved_->round >= distance_) {
    distance_ *= 2;
    saved_ = now;
  }
}

void SteadyState::begin_trial(const Snapshot& now) {
  const std::uint64_t periods = 2 + trial_calls / std::max<std::uint64_t>(now.steps - saved_->steps, 1);
  trial_rounds_ = periods * (now.round - saved_->round);
  trial_seconds_ = static_cast<double>(periods) * (now.seconds - saved_->seconds);
  saved_ = now;
  crosses_rounds_ = false;
  faults_before_ = injector_->states();
  collectives_before_ = machine_->state().comms.count_collectives();
  for (Watcher* watcher : clock_->watchers) watcher->mark(leader_);
}

std::uint64_t SteadyState::repeats_before_tags_meet(std::uint64_t rounds, std::uint64_t margin) const {
  const Program& program = machine_->program();
  const mpi::State& state = machine_->state();
  TagLines lines;
  for (const Fault& fault : injector_->faults()) {
    if (fault.messages.tag) lines.add(*fault.messages.tag, *fault.messages.tag);
  }
  for (std::size_t slot = 0; slot < state.operations.slots(); ++slot) {
    const Operation& one = state[as<OperationId>(slot)];
    if (one.pending && round_of(one.origin) == 0) lines.add(one.tag, one.tag);
  }
  for (std::size_t thread = 0; thread < rounds_.size(); ++thread) {
    const Position length = rounds_[thread].length;
    const EventRef first = machine_->cursor(as<ThreadId>(thread));
    std::vector<Call> calls;
    for (Position at = 0; at < length; ++at) calls.push_back(program.call({first.thread, first.position + at}));
    for (Position at = 0; at < length; ++at) {
      const Call later = program.call({first.thread, first.position + at + rounds * length});
      lines.add(calls[at].send.tag, later.send.tag);
      lines.add(calls[at].receive.tag, later.receive.tag);
    }
  }
  return lines.periods_apart(margin);
}

bool SteadyState::end_trial(const Snapshot& now) {
  const std::uint64_t rounds = std::exchange(trial_rounds_, 0);
  const Snapshot before = *std::exchange(saved_, std::nullopt);
  const double seconds = now.seconds - before.seconds;
  distance_ = 1;
  if (crosses_rounds_ || now.round != before.round + rounds || !are_alike(before, now) ||
      std::abs(seconds - trial_seconds_) > same_instant * static_cast<double>(rounds))
    return false;

  std::uint64_t first = round_;
  std::uint64_t last = round_;
  for (std::size_t thread = 0; thread < rounds_.size(); ++thread) {
    if (rounds_[thread].length == 0) continue;
    first = std::min(first, round_of(machine_->cursor(as<ThreadId>(thread))));
    last = std::max(last, round_of(machine_->cursor(as<ThreadId>(thread))));
  }
  std::uint64_t end = repetition_.rounds();
  for (std::size_t number = 0; number < injector_->faults().size(); ++number) {
    const std::optional<std::uint64_t>& cycle = injector_->faults()[number].onset.cycle;
    if (cycle && !injector_->state(number).counting) end = std::min(end, repetition_.round_of(*cycle - 1));
  }
  // No fault sets in before the last thread has jumped.
  const std::uint64_t margin = 2 + (last - first + 1) / rounds;
  const std::uint64_t room = std::min((end - std::min(end, last + 1)) / rounds,
                                      injector_->calm_repeats(faults_before_, events_->now(), seconds));
  if (room <= margin) return false;
  const std::uint64_t repeats = std::min(room - margin, repeats_before_tags_meet(rounds, margin));
  if (repeats == 0) return false;
  const std::chrono::duration<double> left_out(seconds * static_cast<double>(repeats));
  require_countable(whole_time(events_->now()) + left_out);
  gaps_.emplace_back(events_->now(), std::chrono::round<Duration>(left_out));
  injector_->repeat(faults_before_, repeats, events_->now(), gaps_.back().second);
  machine_->count_skipped_collectives(collectives_before_, repeats);
  for (Watcher* watcher : clock_->watchers) watcher->repeat(leader_, repeats);
  skipped_rounds_ += jump_ = repeats * rounds;
  for (Rounds& own : rounds_) own.jumps_from = last + 1;
  return true;
}

}  // namespace mpirewind
