#include "replay/witnesses/story.hpp"

#include <fmt/core.h>

#include "replay/analysis/hangs/phrases.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t story_lines_max = 6;

std::string tell_choice(const Machine& machine, const Choice& choice) {
  const Trace& trace = machine.program().trace();
  const std::string call = is_relaxation(choice) && choice.answer == whole_site
                               ? "every " + call_at(trace, choice.event)
                               : tell_call(machine.program(), choice.event);
  const std::int64_t recorded = machine.recorded_answer(choice).value_or(no_answer);
  const auto instead = [&](const char* noun) {
    return fmt::format("{} {}", noun, choice.answer) +
           (recorded == no_answer ? "" : fmt::format(" instead of {} {}", noun, recorded));
  };
  switch (choice.freedom) {
    case Freedom::sender: return call + " takes " + instead("rank");
    case Freedom::request: return call + " returns " + instead("index");
    case Freedom::client: return call + " takes the connect of " + who(trace, as<ProcessId>(choice.answer));
    case Freedom::buffer: return call + " is buffered";
    case Freedom::lock: return call + " is granted next";
    case Freedom::start: return call + " starts its requests in another order than that of its list";
    case Freedom::leave: break;
  }
  return call + " returns before all members have entered";
}

}  // namespace

std::string tell_call(const Program& program, EventRef event) {
  const std::uint64_t site = site_key(program.call(event));
  std::uint64_t visits = 1;
  for (EventRef earlier{event.thread, 0}; earlier.position < event.position; ++earlier.position) {
    const Call& call = program.call(earlier);
    visits += site_key(call) == site && call.outcome != Outcome::empty ? 1 : 0;
  }
  return fmt::format("{}'s {}{}", who(program.trace(), event), call_at(program.trace(), event),
                     visits == 1 ? "" : fmt::format(" (call {} from there)", format_count(visits)));
}

std::vector<std::string> tell_story(const Machine& machine, const std::vector<Choice>& choices) {
  std::vector<std::string> story;
  for (const Choice& choice : choices) {
    if (story.size() + 1 == story_lines_max && choices.size() > story_lines_max) {
      story.push_back(
          fmt::format("{} follow; the witness lists them", format_count(choices.size() - story.size(), "more change")));
      break;
    }
    story.push_back(tell_choice(machine, choice));
  }
  return story;
}

}  // namespace mpirewind
