// What a search needs of the machine: to know a state again, and to know what could still reach a wildcard.
#include <algorithm>

#include "sim/mpi/machine.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

// Buffers everything and answers nothing, for a limited number of calls.
class GenerousDriver : public Driver {
 public:
  explicit GenerousDriver(std::uint64_t last_step) : last_step_(last_step) {}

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

}  // namespace

// The parts are summed, since their order in the pools depends on the path. Queues need no part of their own: the
// order of one sender's messages, and of one process's receives, follows from where each was started.
std::uint64_t Machine::fingerprint() const {
  std::uint64_t sum = 0;
  for (std::size_t thread = 0; thread < threads_.size(); ++thread) {
    const ThreadState& state = threads_[thread];
    sum += hash_of(thread << 8U | raw(state.phase), state.position);
    for (const ChangedResult& changed : state.changed_results) {
      if (changed.last_use < state.position) continue;
      sum += hash_of(thread, changed.result, changed.actual.source, changed.actual.tag, changed.actual.size.count);
    }
  }
  for (std::size_t slot = 0; slot < operations_.slots(); ++slot) {
    const Operation& operation = operations_[as<OperationId>(slot)];
    if (!operation.held && !operation.pending) continue;
    // Whom a finished wildcard met matters only if the program looks.
    const bool moot = operation.wildcard && operation.matched && !operation.pending &&
                      !program_->resolution(operation.origin, operation.part).status_seen;
    const std::uint64_t progress =
        (operation.complete ? 1U : 0U) | (operation.matched ? 2U : 0U) | (operation.held ? 4U : 0U);
    const std::uint64_t envelope = moot ? 0 : hash_of(operation.peer, operation.tag, operation.size.count);
    sum += hash_of(operation.origin.thread, operation.origin.position, operation.part << 3U | progress,
                   envelope + operation.turn);
  }
  if (!offers_.empty() || !port_owners_.empty()) {
    for (std::size_t process = 0; process < processes_.size(); ++process) {
      processes_[process].comms.for_each([&](Handle handle, const Membership& membership) {
        sum += hash_of(process, handle, (*this)[membership.comm].key);
      });
    }
  }
  return sum;
}

// Runs a copy in which every wait ends as early as it could under any answers. No message is used up by a wildcard,
// so the copy sends at least what any real continuation sends.
Outlook Machine::look_ahead(std::span<const OperationId> unsettled, std::uint64_t steps_max) const {
  GenerousDriver generous(steps_ + steps_max);
  Machine copy = *this;
  copy.driver_ = &generous;
  copy.observers_.clear();
  Outlook outlook{.known = offers_.empty()};
  for (bool moved = true; moved && outlook.known && outlook.steps + copy.steps_ - steps_ < steps_max;) {
    moved = false;
    for (std::size_t thread = 0; thread < threads_.size(); ++thread) {
      moved |= copy.assume_progress(as<ThreadId>(thread), unsettled, outlook.known);
    }
    copy.run();
    outlook.steps += 1 + threads_.size() / 8;
  }
  outlook.steps += copy.steps_ - steps_;
  outlook.known &= outlook.steps < steps_max && copy.offers_.empty();
  outlook.steps += footprint() / 4;

  const Operation& wanted = operations_[unsettled.front()];
  for (const MatchQueue::Entry& entry : copy.unexpected_at(wanted.owner)) {
    if (!accepts({wanted.comm, wanted.source, wanted.tag}, entry.envelope)) continue;
    ++outlook.messages;
    outlook.senders.push_back(copy[entry.operation].owner);
  }
  std::sort(outlook.senders.begin(), outlook.senders.end());
  outlook.senders.erase(std::unique(outlook.senders.begin(), outlook.senders.end()), outlook.senders.end());
  return outlook;
}

bool Machine::assume_progress(ThreadId thread, std::span<const OperationId> unsettled, bool& known) {
  ThreadState& state = threads_[index(thread)];
  if (state.phase == Phase::gated) return ungate(thread);
  if (state.phase != Phase::blocked) return false;
  known &= state.unstarted.empty();
  bool moved = false;
  for (const OperationId id : state.awaited) {
    const Operation& operation = operations_[id];
    if (operation.complete || std::find(unsettled.begin(), unsettled.end(), id) != unsettled.end()) continue;
    bool could_end = true;
    if (operation.role == Role::participant) {
      const CollectiveInstance& collective = collectives_[operation.collective];
      could_end =
          !collective.unpaired && has_its_data(*program_, (*this)[collective.comm], collective, operation.member);
    } else if (operation.role == Role::receive || operation.role == Role::probe) {
      could_end = !state_of(state.process).unexpected.heads({operation.comm, operation.source, operation.tag}).empty();
    }
    if (!could_end) continue;
    if (operation.role == Role::lock) overrule(id);
    mark_complete(id);
    moved = true;
  }
  if (state.picking && !complete_requests(thread).empty()) {
    state.picked = static_cast<std::uint32_t>(recorded_request(cursor(thread)).value_or(0));
    if (state.phase == Phase::blocked) wake(thread);
    moved = true;
  }
  // Whom the thread talks to next depends on what it met.
  const Result* result = moved ? program_->result(cursor(thread)) : nullptr;
  if (result != nullptr && result->last_use > 0) known = false;
  return moved;
}

}  // namespace mpirewind
