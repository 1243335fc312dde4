#include "replay/diagnosis/reproduction.hpp"

#include "traces/place.hpp"

namespace mpirewind {

std::int64_t sort_of_answer(const Program& program, const Choice& choice) {
  switch (choice.freedom) {
    case Freedom::handler: {
      // A message that has no branch, the branch that ends the loop, or any other.
      const EventLoop* loop = program.event_loop_at(choice.event);
      if (mpi::Handlers::stray_of(choice.answer)) return 2;
      return loop != nullptr && loop->last_ends_it && choice.answer + 1 == loop->size() ? 1 : 0;
    }
    case Freedom::cancel: return choice.answer == cancel_wins ? 1 : 0;
    case Freedom::batch: return choice.answer == larger_batch ? 1 : 0;
    case Freedom::turn: return 0;
    default: return choice.answer;
  }
}

BranchName branch_name(const Program& program, const Choice& choice) {
  EventRef event = choice.freedom == Freedom::handler ? mpi::Handlers::select_of(program, choice) : choice.event;
  if (const EventRef cancel = program.outcome(event, choice.part).cancel;
      choice.freedom == Freedom::cancel && cancel.thread != ThreadId::none)
    event = cancel;
  const Stack& stack = program.trace().sites[program.call(event).site];
  return {place_key(program.trace(), event), stack.empty() ? 0 : stack.front().offset, choice.freedom,
          sort_of_answer(program, choice)};
}

}  // namespace mpirewind
