#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

// "rank 0's MPI_Recv at race.c:18", and which time it is there if that is not the first.
std::string tell_call(const Program& program, const Story::Step& step) {
  const Trace& trace = program.trace();
  const bool selects = step.choice.freedom == Freedom::handler;
  const EventRef event = selects ? mpi::Handlers::select_of(program, step.choice) : step.choice.event;
  if (step.choice.freedom == Freedom::lazy_lock) return "every MPI_Win_lock on another process";
  if (is_relaxation(step.choice) && step.choice.answer == whole_site) return "every " + call_at(trace, event);
  return fmt::format("{}'s {}{}", who(trace, event), call_at(trace, event),
                     step.visit == 1 ? "" : fmt::format(" (call {} from there)", format_count(step.visit)));
}

// What the select of an event loop gets, and before what.
std::string tell_branch(const Program& program, const Choice& choice) {
  const EventLoop& loop = *program.event_loop_at(choice.event);
  const auto got = [](const EventLoop::Branch& branch) {
    return branch.wanted  ? fmt::format("takes rank {}", raw(branch.taken.source))
           : branch.index ? fmt::format("returns index {}", *branch.index)
                          : "succeeds";
  };
  const auto stray = mpi::Handlers::stray_of(choice.answer);
  if (stray)
    return fmt::format("takes a message of rank {} that was received after its loop when recorded", raw(stray->sender));
  const EventLoop::Branch& chosen = loop.branches[choice.answer];
  const EventLoop::Branch& due = loop.branches[loop.branch_from(choice.event.position)];
  const bool is_same_line =
      site_key(program.call(choice.event)) == site_key(program.call({loop.thread, chosen.select}));
  if (is_same_line && got(chosen) == got(due)) return got(chosen) + " for a later message or request first";
  return fmt::format("{} before {} {}", got(chosen), is_same_line ? "it" : call_at(program.trace(), choice.event),
                     got(due));
}

// It takes the place of the call that had this turn when recorded.
std::string tell_turn(const Program& program, const Story::Step& step) {
  const std::uint32_t queue = program.thread_turns().at(step.choice.event).queue;
  const auto other = std::ranges::find_if(program.thread_turns(), [&](const auto& turn) {
    return turn.second.queue == queue && turn.second.recorded == step.choice.answer;
  });
  const bool is_named = other != program.thread_turns().end() && other->first.thread != step.choice.event.thread;
  return fmt::format("comes {} another thread's {}", step.choice.answer < step.recorded ? "before" : "after",
                     is_named ? call_at(program.trace(), other->first) : "call");
}

std::string tell_answer(const Story& story, const Story::Step& step) {
  if (step.is_late) return "is held up for a while";
  const auto instead = [&](const char* noun) {
    return fmt::format("{} {}{}", noun, step.choice.answer,
                       step.recorded == no_answer ? "" : fmt::format(" instead of {} {}", noun, step.recorded));
  };
  switch (step.choice.freedom) {
    case Freedom::sender: {
      const Handle comm = story.program.call(step.choice.event).comm;
      const bool is_same_sender = step.choice.answer == step.recorded;
      return "takes " + (is_same_sender ? fmt::format("another message of rank {}", step.recorded) : instead("rank")) +
             (comm == Handle::world || comm == Handle::none ? "" : ", as its communicator numbers them");
    }
    case Freedom::request: return "returns " + instead("index");
    case Freedom::client:
      return "takes the connect of " + who(story.program.trace(), as<ProcessId>(step.choice.answer));
    case Freedom::buffer: return "is buffered";
    case Freedom::leave: return "returns before all members have entered";
    case Freedom::lock: return "is granted next";
    case Freedom::start: return "starts its requests in another order than that of its list";
    case Freedom::poll:
      return step.choice.answer == poll_fails      ? "finds nothing at first"
             : step.choice.answer == poll_gives_up ? "finds nothing for a while"
                                                   : "succeeds";
    case Freedom::batch: return fmt::format("returns index {} alone", step.choice.answer);
    case Freedom::cancel:
      return step.choice.answer == cancel_wins
                 ? "is cancelled before its message comes"
                 : fmt::format("takes the message of rank {} before it is cancelled", step.choice.answer);
    case Freedom::handler: return tell_branch(story.program, step.choice);
    case Freedom::lazy_lock: return "returns at once, and its lock is taken when it is first needed";
    case Freedom::turn: return tell_turn(story.program, step);
    case Freedom::overtake: return "does not wait for the earlier calls of other threads";
  }
  return "gets " + instead("answer");
}

}  // namespace

std::vector<std::string> word(const Story& story) {
  std::vector<std::string> lines;
  for (const Story::Step& step : story.steps)
    lines.push_back(tell_call(story.program, step) + " " + tell_answer(story, step));
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  if (story.more_steps > 0) lines.push_back(format_count(story.more_steps, "more change") + " follow");
  if (story.strictest_library) lines.emplace_back("no send is buffered, and every collective waits for all");
  for (const std::string& fault : story.faults) lines.push_back("inject " + fault);
  if (story.seed) lines.push_back(fmt::format("leave the rest to --seed {}", *story.seed));
  return lines;
}

}  // namespace mpirewind
