#include "tools/report/wording/thread_stacks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "traces/describe.hpp"
#include "traces/frames.hpp"

namespace mpirewind {
namespace {

// The innermost function that has a name, the one that the program called, and the program's own frames.
std::string describe_path(const Stack& stack) {
  constexpr std::size_t steps_max = 5;
  const Frame* const shown = shown_frame(stack);
  std::vector<std::string> steps;
  for (const Frame& frame : stack) {
    if (&frame < shown && !frame.function.empty() && (steps.empty() || &frame + 1 == shown))
      steps.push_back(describe(Frame{.function = frame.function}));
    if (&frame == shown || (&frame > shown && has_own_source(frame))) steps.push_back(describe(frame));
  }
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  steps.resize(std::min(steps.size(), steps_max));
  return fmt::format("{} {}", steps.front() == describe(*shown) ? "at" : "in", fmt::join(steps, ", from "));
}

}  // namespace

std::vector<std::string> describe_stacks(const Trace& trace, std::span<const ProcessId> processes) {
  constexpr std::size_t places_max = 4;
  using Place = std::pair<bool, std::string>;  // whether it is another than the first thread's, and the path
  std::map<Place, std::vector<ProcessId>> found;
  for (const ProcessId process : processes) {
    for (const auto& [thread, site] : trace[process].ending.stacks) {
      const Stack& stack = trace.sites[site];
      if (!stack.empty() && (thread || std::ranges::any_of(stack, has_own_source)))
        found[{thread != 0, describe_path(stack)}].push_back(process);
    }
  }
  std::vector<std::pair<Place, std::vector<ProcessId>>> places(found.begin(), found.end());
  std::ranges::stable_sort(places, {}, [](const auto& one) { return std::pair(one.first.first, one.second.front()); });
  std::vector<std::string> lines;
  for (const auto& [place, members] : places) {
    if (lines.size() == places_max) {
      lines.emplace_back("threads stood at more places, which `show --stacks` lists");
      break;
    }
    lines.push_back(
        fmt::format("{}{} stood {}", place.first ? "another thread of " : "", describe(trace, members), place.second));
  }
  return lines;
}

}  // namespace mpirewind
