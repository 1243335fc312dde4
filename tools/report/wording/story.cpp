#include <fmt/format.h>

#include <string>
#include <vector>

#include "tools/report/wording/sentences.hpp"

namespace mpirewind {
namespace {

// "rank 0's MPI_Recv at race.c:18", and which time it is there if that is not the first.
std::string tell_call(const Trace& trace, const Story::Step& step) {
  const EventRef event = step.choice.event;
  if (is_relaxation(step.choice) && step.choice.answer == whole_site) return "every " + call_at(trace, event);
  return fmt::format("{}'s {}{}", who(trace, event), call_at(trace, event),
                     step.visit == 1 ? "" : fmt::format(" (call {} from there)", format_count(step.visit)));
}

std::string tell_answer(const Story& story, const Story::Step& step) {
  if (story.otherwise == Story::Otherwise::poll_fails) return "finds nothing at first";
  if (story.otherwise == Story::Otherwise::poll_is_late)
    return "finds nothing until another poll of its loop has succeeded";
  if (story.otherwise == Story::Otherwise::batch_is_split)
    return fmt::format("returns index {} alone", step.choice.answer);
  if (story.otherwise == Story::Otherwise::probes_overlap)
    return "comes before another thread has received what it probed";
  if (story.otherwise == Story::Otherwise::cancel_fails) return "comes after the message, and fails";
  if (story.otherwise == Story::Otherwise::cancel_succeeds) return "comes before the message, and succeeds";
  const auto instead = [&](const char* noun) {
    return fmt::format("{} {}{}", noun, step.choice.answer,
                       step.recorded == no_answer ? "" : fmt::format(" instead of {} {}", noun, step.recorded));
  };
  switch (step.choice.freedom) {
    case Freedom::sender: {
      const Handle comm = story.program.call(step.choice.event).comm;
      return "takes " + instead("rank") +
             (comm == Handle::world || comm == Handle::none ? "" : ", as its communicator numbers them");
    }
    case Freedom::request: return "returns " + instead("index");
    case Freedom::client:
      return "takes the connect of " + who(story.program.trace(), as<ProcessId>(step.choice.answer));
    case Freedom::buffer: return "is buffered";
    case Freedom::leave: return "returns before all members have entered";
    case Freedom::lock: return "is granted next";
    case Freedom::start: return "starts its requests in another order than that of its list";
  }
  return "gets " + instead("answer");
}

}  // namespace

std::vector<std::string> word(const Story& story) {
  std::vector<std::string> lines;
  for (const Story::Step& step : story.steps)
    lines.push_back(tell_call(story.program.trace(), step) + " " + tell_answer(story, step));
  if (story.more_steps > 0)
    lines.push_back(format_count(story.more_steps, "more change") + " follow; the witness lists them");
  if (story.otherwise == Story::Otherwise::strictest_library)
    lines.emplace_back("no send is buffered, and every collective waits for all");
  for (const std::string& fault : story.faults) lines.push_back("inject " + fault);
  if (story.seed) lines.push_back(fmt::format("leave the rest to --seed {}", *story.seed));
  return lines;
}

}  // namespace mpirewind
