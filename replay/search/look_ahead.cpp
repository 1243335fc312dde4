#include "replay/search/look_ahead.hpp"

#include <algorithm>

#include "replay/search/moves.hpp"

namespace mpirewind {
namespace {

// Buffers everything and matches no wildcard, for a limited number of calls.
class LookAhead : public Driver {
 public:
  LookAhead(const Machine& from, std::span<const OperationId> unmatched, std::optional<Choice> held_back)
      : copy_(from), unmatched_(unmatched), held_back_(held_back) {
    copy_.drive_with(*this);
    copy_.forget_observers();
  }

  // False if what it reaches is not all that a real run could.
  bool run(std::uint64_t steps_max) {
    last_step_ = copy_.steps() + steps_max;
    steps_max_ = steps_max;
    // Which thread takes which message decides who goes on.
    known_ = !copy_.collectives().has_waiting_side() && copy_.program().thread_turns().empty();
    for (bool moved = true; moved && known_ && steps_ < steps_max;) {
      moved = false;
      for (std::size_t thread = 0; thread < copy_.thread_count(); ++thread)
        moved |= assume_progress(as<ThreadId>(thread));
      const std::uint64_t before = copy_.steps();
      copy_.run();
      moved |= copy_.steps() > before;
      steps_ += copy_.steps() - before + 1 + copy_.thread_count() / 8;
    }
    return known_ && steps_ < steps_max && !copy_.collectives().has_waiting_side();
  }

  const Machine& machine() const { return copy_; }
  std::uint64_t steps() const { return steps_ + copy_.footprint() / 4; }

  bool admit(Machine& machine, EventRef /*event*/) override {
    return machine.steps() < last_step_ && steps_ < steps_max_;
  }
  Departure depart(Machine& /*machine*/, OperationId /*send*/) override { return {.buffered = true, .arrived = true}; }
  std::optional<std::int64_t> insist(const Machine& /*machine*/, const Question& question) override {
    return question.freedom == Freedom::handler ? std::nullopt : std::optional(no_answer);
  }
  std::optional<std::int64_t> choose(const Machine& machine, const Question& question) override {
    if (question.freedom != Freedom::handler) return std::nullopt;
    const bool is_ours = held_back_ && held_back_->event.thread == question.event.thread;
    std::optional<std::int64_t> next;
    steps_ += cost_of_listing(question);
    for (const Option& option : question.options) {
      if (!machine.handlers().is_regular(question.event.thread, option.answer)) {
        known_ &= !is_ours;
      } else if (!next && !(is_ours && option.answer == held_back_->answer)) {
        next = option.answer;
      }
    }
    return next;
  }

 private:
  bool could_complete_now(OperationId id) const {
    const Operation& operation = copy_[id];
    if (operation.complete || std::ranges::find(unmatched_, id) != unmatched_.end()) return false;
    if (operation.role == Role::participant) return copy_.collectives().has_its_data(operation, copy_.state());
    if (operation.receives()) return copy_.matching().has_message_for(operation);
    return !held_back_ || operation.mode != SendMode::synchronous ||
           operation.peer != copy_[held_back_->event.thread].process ||
           copy_.matching().posted_at(operation.peer).first_accepting(envelope_of(operation)) != OperationId::none;
  }

  // Whether the thread moved.
  bool assume_progress(ThreadId thread) {
    if (copy_.phase(thread) != Phase::blocked) return copy_.overtake(thread);
    known_ &= !copy_.start_order().has_unstarted(thread) && !copy_.matching().is_cancelling(thread);
    bool moved = false;
    for (const OperationId id : copy_.awaited(thread)) {
      if (!could_complete_now(id)) continue;
      if (copy_[id].role == Role::lock) copy_.overrule(id);
      copy_.complete(id);
      moved = true;
    }
    if (copy_[thread].selecting) {
      copy_.select_again(thread);
      return moved;
    }
    if (copy_[thread].waits_for_any && !copy_.requests().question_of(thread, copy_.state()).options.empty())
      moved |= copy_.give_up_waiting(thread);
    moved |= copy_.fail_poll(thread);
    // Whom the thread talks to next depends on what it met.
    const std::optional<Handler> handler = moved ? copy_.program().select(copy_.cursor(thread)).handler : std::nullopt;
    if (handler && handler->last_use > 0) known_ = false;
    return moved;
  }

  Machine copy_;
  std::span<const OperationId> unmatched_;
  std::optional<Choice> held_back_;
  std::uint64_t last_step_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t steps_max_ = 0;
  bool known_ = true;
};

}  // namespace

FutureTurns look_ahead(const Machine& machine, const Choice& held_back, std::uint64_t steps_max) {
  LookAhead ahead(machine, {}, held_back);
  const bool stays = ahead.run(steps_max);
  return {!stays, ahead.steps()};
}

FutureMessages look_ahead(const Machine& machine, std::span<const OperationId> unmatched, std::uint64_t steps_max) {
  LookAhead ahead(machine, unmatched, std::nullopt);
  FutureMessages future{.known = ahead.run(steps_max)};
  future.steps = ahead.steps();
  const Machine& copy = ahead.machine();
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
