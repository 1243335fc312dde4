#include "replay/search/look_ahead.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

// Buffers everything and answers nothing, for a limited number of calls.
class LookAheadDriver : public Driver {
 public:
  explicit LookAheadDriver(std::uint64_t last_step) : last_step_(last_step) {}

  bool admit(Machine& machine, EventRef /*event*/) override { return machine.steps() < last_step_; }
  Departure depart(Machine& /*machine*/, OperationId /*send*/) override { return {.buffered = true, .arrived = true}; }
  std::optional<std::int64_t> insist(const Machine& /*machine*/, const Question& /*question*/) override {
    return no_answer;
  }
  std::optional<std::int64_t> choose(const Machine& /*machine*/, const Question& /*question*/) override {
    return std::nullopt;
  }

 private:
  std::uint64_t last_step_;
};

bool could_complete_now(const Machine& machine, const Operation& operation) {
  if (operation.role == Role::participant) return machine.collectives().has_its_data(operation, machine.state());
  return !operation.receives() || machine.matching().has_message_for(operation);
}

// Whether the thread moved.
bool assume_progress(Machine& machine, ThreadId thread, std::span<const OperationId> unmatched, bool& known) {
  if (machine.phase(thread) != Phase::blocked) return machine.overtake(thread);
  known &= !machine.start_order().has_unstarted(thread);
  bool moved = false;
  for (const OperationId id : machine.awaited(thread)) {
    if (machine[id].complete || std::ranges::find(unmatched, id) != unmatched.end() ||
        !could_complete_now(machine, machine[id])) {
      continue;
    }
    if (machine[id].role == Role::lock) machine.overrule(id);
    machine.complete(id);
    moved = true;
  }
  if (machine[thread].waits_for_any && !machine.requests().question_of(thread, machine.state()).options.empty())
    moved |= machine.give_up_waiting(thread);
  // Whom the thread talks to next depends on what it met.
  const std::optional<Handler> handler =
      moved ? machine.program().select(machine.cursor(thread)).handler : std::nullopt;
  if (handler && handler->last_use > 0) known = false;
  return moved;
}

}  // namespace

FutureMessages look_ahead(const Machine& machine, std::span<const OperationId> unmatched, std::uint64_t steps_max) {
  LookAheadDriver driver(machine.steps() + steps_max);
  Machine copy = machine;
  copy.drive_with(driver);
  copy.forget_observers();
  FutureMessages future{.known = !machine.collectives().has_waiting_side()};
  for (bool moved = true; moved && future.known && future.steps < steps_max;) {
    moved = false;
    for (std::size_t thread = 0; thread < copy.thread_count(); ++thread)
      moved |= assume_progress(copy, as<ThreadId>(thread), unmatched, future.known);
    const std::uint64_t before = copy.steps();
    copy.run();
    future.steps += copy.steps() - before + 1 + copy.thread_count() / 8;
  }
  future.known &= future.steps < steps_max && !copy.collectives().has_waiting_side();
  future.steps += machine.footprint() / 4;

  const Operation& wanted = machine[unmatched.front()];
  for (const MatchQueue::Entry& entry : copy.matching().unexpected_at(wanted.owner).entries()) {
    if (accepts(envelope_of(wanted), entry.envelope)) future.senders.push_back(copy[entry.operation].owner);
  }
  future.count = future.senders.size();
  std::ranges::sort(future.senders);
  future.senders.erase(std::unique(future.senders.begin(), future.senders.end()), future.senders.end());
  return future;
}

}  // namespace mpirewind
