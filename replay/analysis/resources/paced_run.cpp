#include "replay/analysis/resources/paced_run.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

bool posts_receive(Action action) {
  return action == Action::receive || action == Action::send_receive || action == Action::matched_probe ||
         action == Action::start;
}

}  // namespace

PacedRun::PacedRun(const Program& program, const Library& library, const Placement& placement, Pace pace,
                   AttachedBuffers& buffers)
    : Rehearsal(program, true), library_(&library), placement_(&placement), pace_(pace), buffers_(&buffers) {
  observe(buffers);
}

// Whatever the standard allows includes buffering every standard send and leaving every message in the attached buffer.
Departure PacedRun::depart(Machine& machine, OperationId send) {
  const Operation& message = machine[send];
  if (library_->portable) return {message.mode != SendMode::buffered, true};
  const Protocol protocol = library_->protocol(placement_->transport(message.owner, message.peer), message.size);
  return {protocol != Protocol::rendezvous, true};
}

// Which requests an MPI_Start starts is the machine's knowledge, so it waits for empty buffers.
bool PacedRun::has_room(const Machine& machine, EventRef event) {
  const Call& call = machine.program().call(event);
  const Semantics& meaning = semantics(call.function);
  if (meaning.action == Action::start) return buffers_->are_empty(machine, machine.program().process_of(event.thread));
  if (meaning.mode != SendMode::buffered || meaning.form == Form::persistent) return true;
  const BufferUse use = buffers_->use_with(machine, event);
  return use.needed <= use.room || use.messages == 1;
}

bool PacedRun::admit(Machine& machine, EventRef event) {
  if (event == released_) return true;
  const Action action = semantics(machine.program().call(event).function).action;
  if (action == Action::spawn) {
    spawning_.push_back(event.thread);
  } else if (pace_ == Pace::late_receivers && posts_receive(action) && event.thread != receiving_) {
    resting_.push_back(event.thread);
  } else if (pace_ == Pace::prompt_receivers && !has_room(machine, event)) {
    without_room_.push_back(event.thread);
  } else {
    return true;
  }
  return false;
}

bool PacedRun::release_senders(Machine& machine) {
  return std::erase_if(without_room_, [&](ThreadId thread) {
           const bool fits = has_room(machine, machine.cursor(thread));
           if (fits) machine.resume(thread);
           return fits;
         }) > 0;
}

bool PacedRun::release(Machine& machine) {
  receiving_ = ThreadId::none;
  if (release_senders(machine)) return true;
  ThreadId next = ThreadId::none;
  if (std::deque<ThreadId>& queue = resting_.empty() ? spawning_ : resting_; !queue.empty()) {
    next = queue.front();
    queue.pop_front();
  } else if (!without_room_.empty()) {
    const auto may_fit = std::ranges::find_if(without_room_, [&](ThreadId thread) {
      return semantics(machine.program().call(machine.cursor(thread)).function).action == Action::start;
    });
    next = may_fit == without_room_.end() ? without_room_.front() : *may_fit;
    std::erase(without_room_, next);
  } else {
    return false;
  }
  released_ = machine.cursor(next);
  receiving_ = next;
  machine.resume(next);
  return true;
}

}  // namespace mpirewind
