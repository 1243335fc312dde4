#include "replay/analysis/resources/paced_run.hpp"

#include <algorithm>
#include <deque>

#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"

namespace mpirewind {
namespace {

bool posts_receive(Action action) {
  return action == Action::receive || action == Action::send_receive || action == Action::matched_probe ||
         action == Action::start;
}

class Paced : public AsRecorded {
 public:
  Paced(Pace pace, AttachedBuffers& buffers) : pace_(pace), buffers_(&buffers) {}

  bool admit(Machine& machine, EventRef event) override;
  bool unstick(Machine& machine) override { return release(machine) || AsRecorded::unstick(machine); }

 private:
  bool release(Machine& machine);
  bool has_room(const Machine& machine, EventRef event);

  Pace pace_;
  AttachedBuffers* buffers_;
  std::deque<ThreadId> resting_;
  std::vector<ThreadId> without_room_;
  std::deque<ThreadId> spawning_;
  EventRef released_;                    // the call that was last let go
  ThreadId receiving_ = ThreadId::none;  // whose turn it is
};

// Which requests an MPI_Start starts is the machine's knowledge, so it waits for empty buffers.
bool Paced::has_room(const Machine& machine, EventRef event) {
  const Call& call = machine.program().call(event);
  const Semantics& meaning = semantics(call.function);
  if (meaning.action == Action::start) return buffers_->are_empty(machine, machine.program().process_of(event.thread));
  if (meaning.mode != SendMode::buffered || meaning.form == Form::persistent) return true;
  const BufferUse use = buffers_->use_with(machine, event);
  return use.needed <= use.room || use.messages == 1;
}

bool Paced::admit(Machine& machine, EventRef event) {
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

bool Paced::release(Machine& machine) {
  receiving_ = ThreadId::none;
  const auto resumes = [&](ThreadId thread) {
    const bool fits = has_room(machine, machine.cursor(thread));
    if (fits) machine.resume(thread);
    return fits;
  };
  if (std::erase_if(without_room_, resumes) > 0) return true;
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

}  // namespace

// Whatever the standard allows includes buffering every standard send and leaving every message in the attached buffer.
AttachedBuffers run_paced(const Program& program, const Setup& setup, const Library& library, Pace pace,
                          std::vector<Observer*> observers, AttachedBuffers::Listener on_use) {
  AttachedBuffers buffers(setup.recorded.resources.buffer_overhead, std::move(on_use));
  Paced strategy(pace, buffers);
  observers.insert(observers.begin(), &buffers);
  run({program, strategy,
       library.portable ? LibraryBehaviour::buffers_all() : LibraryBehaviour::of(library, setup.placement),
       std::move(observers)});
  return buffers;
}

}  // namespace mpirewind
