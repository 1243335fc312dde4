#include "sim/run/strategies/skipping.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

// What is under way at a jump still names the calls that started it, and is over within a round.
constexpr std::uint64_t rounds_after_jump = 2;

ThreadId longest_thread(const Trace& trace) {
  const auto longest = std::ranges::max_element(trace.threads, {}, [](const Thread& one) { return one.events.size(); });
  return as<ThreadId>(longest - trace.threads.begin());
}

}  // namespace

bool SkippingAsRecorded::suits(const Program& program) {
  const Trace& trace = program.trace();
  return !program.reacts() && trace.threads.size() == trace.processes.size() && trace.jobs.size() == 1;
}

SkippingAsRecorded::SkippingAsRecorded(const Program& program)
    : leader_(longest_thread(program.trace())),
      saved_{.positions = std::vector<Position>(program.trace().threads.size())} {}

// An operation that is older than the saved state stays where it is, and any other moves along with its thread.
std::uint64_t SkippingAsRecorded::state_of(const Machine& machine) {
  looked_at_ = machine.steps();
  const mpi::State& state = machine.state();
  std::uint64_t sum = machine.collectives().open().size();
  for (std::size_t thread = 0; thread < state.threads.size(); ++thread)
    sum += hash_of(thread, state.threads[thread].phase, state.threads[thread].inside);
  for (std::size_t slot = 0; slot < state.operations.slots(); ++slot) {
    const Operation& one = state[as<OperationId>(slot)];
    if (!one.held && !one.pending) continue;
    const auto [thread, start] = one.origin;
    const Position place = start < saved_.positions[index(thread)] ? ~start : state[thread].position - start;
    sum += hash_of(thread, place, one.part, one.complete, one.matched, one.held, one.recorded_size.count);
  }
  return sum;
}

void SkippingAsRecorded::save(const Machine& machine, const Call& call) {
  saved_.call = call;
  saved_.state = state_of(machine);
  for (std::size_t thread = 0; thread < machine.thread_count(); ++thread)
    saved_.positions[thread] = machine.cursor(as<ThreadId>(thread)).position;
  saved_.collectives = machine.state().comms.count_collectives();
  saved_.handles = machine.state().comms.handle_count();
}

// How many more times all threads make the calls that they have made since the saved state. No thread is read much
// further than that. They must have made them before that state too, so that its handles mean the same.
std::uint64_t SkippingAsRecorded::count_repeats(const Machine& machine) const {
  std::uint64_t known = 0;
  for (std::uint64_t tried = 4 * rounds_after_jump;; tried *= 8) {
    std::uint64_t repeats = tried;
    for (std::size_t thread = 0; thread < machine.thread_count() && repeats > known; ++thread) {
      const Position period = machine.cursor(as<ThreadId>(thread)).position - saved_.positions[thread];
      if (period == 0) continue;
      if (period > saved_.positions[thread]) return 0;
      const Position first = saved_.positions[thread] - period;
      const Sequence& events = machine.program().trace().threads[thread].events;
      const Position end = events.end_of_repetition(first + known * period, period, first + (2 + repeats) * period);
      repeats = std::max<Position>((end - first) / period, 2) - 2;
    }
    if (repeats < tried) return repeats;
    known = repeats;
  }
}

void SkippingAsRecorded::look_for_repetition(Machine& machine) {
  const EventRef next = machine.cursor(leader_);
  // To look costs about as much as an eighth of so many steps.
  if (machine.steps() < looked_at_ + machine.footprint() / 2 + saved_.handles) return;
  const Call call = machine.program().call(next);
  const Position since = next.position - saved_.positions[index(leader_)];
  if (since > 0 && call == saved_.call && state_of(machine) == saved_.state) {
    const std::uint64_t repeats = count_repeats(machine);
    if (repeats > rounds_after_jump) {
      const std::uint64_t steps = machine.steps();
      machine.repeat(saved_.positions, saved_.collectives, repeats - rounds_after_jump);
      skipped_calls_ += machine.steps() - steps;
      distance_ = since;
    }
  } else if (since < distance_) {
    return;
  }
  distance_ *= 2;
  save(machine, call);
}

}  // namespace mpirewind
