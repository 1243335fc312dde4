#include "replay/tasks/job_status.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <tuple>

#include "sim/program/loops/step_site.hpp"
#include "traces/frames.hpp"

namespace mpirewind {
namespace {

using Where = ThreadPlace::Where;

ThreadPlace place_of_thread(const std::optional<Call>& last, const Ending& ending, std::uint32_t number) {
  const auto taken = std::ranges::find(ending.stacks, std::optional(number), &ThreadStack::thread);
  const std::optional<Function> function = last ? std::optional(last->function) : std::nullopt;
  if (last && last->outcome == Outcome::unfinished) return {Where::inside, function, last->site};
  if (last && last->outcome == Outcome::empty && ending.window_loop != LoopExit::fixed)
    return {Where::polling, function, last->site};
  if (taken != ending.stacks.end()) return {Where::outside, function, taken->stack};
  return {Where::after, function, last ? last->site : SiteId::none};
}

// A thread that is in no call, and has no stack where others have, has ended.
std::vector<ThreadPlace> places_of(const RecentCalls& recent, const Process& process) {
  const Ending& ending = process.ending;
  const bool shows_all_threads = ending.fate != Fate::stopped || !ending.stacks.empty();
  std::vector<ThreadPlace> places;
  const auto add = [&](const ThreadPlace& place) {
    if (std::ranges::count(places, place) == 0) places.push_back(place);
  };
  for (std::uint32_t number = 0; number < process.threads.size(); ++number) {
    const ThreadPlace place = place_of_thread(recent.last_calls[index(process.threads[number])], ending, number);
    if (number == 0 || place.where != Where::after || (place.function && !shows_all_threads)) add(place);
  }
  for (const auto& [thread, stack] : ending.stacks) {
    if (!thread && std::ranges::any_of(recent.trace.sites[stack], has_own_source))
      add({Where::outside, std::nullopt, stack});
  }
  return places;
}

// Ranks that compute are caught at different instructions of one line, and further in.
Stack lines_of(const Stack& stack) {
  Stack lines(stack.begin() + (stack.empty() ? 0 : shown_frame(stack) - stack.data()), stack.end());
  for (Frame& frame : lines) {
    if (frame.line != 0 || !frame.function.empty()) frame.offset = 0;
  }
  return lines;
}

std::vector<ProcessGroup> group_processes(const RecentCalls& recent) {
  using Place = std::tuple<Where, std::optional<Function>, Stack>;
  std::map<std::tuple<Fate, int, bool, std::vector<Place>>, std::size_t> numbers;
  std::vector<ProcessGroup> groups;
  for (std::size_t number = 0; number < recent.trace.processes.size(); ++number) {
    const Process& process = recent.trace.processes[number];
    const Ending& ending = process.ending;
    const std::vector<ThreadPlace> threads = places_of(recent, process);
    std::vector<Place> places;
    places.reserve(threads.size());
    for (const auto& [where, function, stack] : threads)
      places.emplace_back(where, function, lines_of(recent.trace.sites[stack]));
    const auto [entry, is_new] = numbers.try_emplace({ending.fate, ending.code, ending.working, places}, groups.size());
    ProcessGroup& group = is_new ? groups.emplace_back(ProcessGroup{{}, threads, ending}) : groups[entry->second];
    group.processes.push_back(as<ProcessId>(number));
    if (ending.quiet < group.ending.quiet) group.ending = ending;
  }
  return groups;
}

void put_odd_ones_first(JobStatus& status) {
  std::vector<ProcessId> culprits = status.judgement.hang ? status.judgement.hang->culprits : std::vector<ProcessId>();
  std::ranges::sort(culprits);
  std::ranges::stable_sort(status.groups, {}, [&](const ProcessGroup& group) {
    const bool at_fault =
        std::ranges::any_of(group.processes, [&](ProcessId one) { return std::ranges::binary_search(culprits, one); });
    return std::tuple(!at_fault, group.processes.size(), group.ending.fate == Fate::stopped,
                      group.threads.front().where);
  });
}

std::optional<Duration> quiet_time_of(const Trace& trace) {
  std::optional<Duration> quiet;
  for (const Process& process : trace.processes) {
    if (process.ending.fate == Fate::stopped) quiet = std::min(quiet.value_or(Duration::max()), process.ending.quiet);
  }
  return quiet;
}

JobState state_of(const JobStatus& status) {
  constexpr Duration moment = std::chrono::seconds(1);
  if (status.judgement.liveness == Liveness::hung) return JobState::hung;
  const Duration step = status.steps ? status.steps->interval() : Duration{};
  return status.quiet && !status.suspended && *status.quiet < std::max(moment, 2 * step) ? JobState::moving
                                                                                         : JobState::quiet;
}

}  // namespace

JobStatus judge_status(RecentCalls recent) {
  JobStatus status{.quiet = quiet_time_of(recent.trace),
                   .suspended = recent.suspended,
                   .steps = step_site(recent.trace, recent.passes),
                   .groups = group_processes(recent)};
  if (status.quiet && status.suspended) *status.quiet += *status.suspended;
  status.program = Program(std::make_shared<const Trace>(std::move(recent.trace)));
  if (recent.is_aligned) status.judgement = judge_live(status.program);
  status.state = recent.is_over ? JobState::ended : state_of(status);
  // What only looks hung between two steps is the job's usual pace.
  if (status.state == JobState::moving) status.judgement = {};
  put_odd_ones_first(status);
  return status;
}

}  // namespace mpirewind
