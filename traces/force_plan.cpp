#include "traces/force_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>

#include "traces/error.hpp"
#include "traces/log/plan.hpp"
#include "traces/log/records.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Steps must come in order of position within each thread.
class CallCounter {
 public:
  explicit CallCounter(const Trace& trace) : trace_(trace) {}

  std::uint64_t calls_before(EventRef event) {
    auto& [position, calls] = reached_[event.thread];
    const Sequence& events = trace_[event.thread].events;
    for (; position < event.position; ++position) calls += events.call(position).outcome != Outcome::empty ? 1 : 0;
    return calls;
  }

  // Other threads of the process may have used the communicator too.
  std::uint64_t collectives_before(EventRef event) const {
    const Event planned = trace_[event];
    std::uint64_t count = 0;
    for (const ThreadId thread : trace_[trace_[event.thread].process].threads) {
      const Sequence& events = trace_[thread].events;
      for (Position at = 0; at < (thread == event.thread ? event.position : events.size()); ++at) {
        if (!can_synchronise(events.call(at).function) || events.call(at).comm != planned.call.comm) continue;
        count += thread == event.thread || events.timing(at).start < planned.timing.start ? 1 : 0;
      }
    }
    return count;
  }

 private:
  const Trace& trace_;
  std::map<ThreadId, std::pair<Position, std::uint64_t>> reached_;
};

PlannedStep plan_step(const ForceStep& step, std::size_t number, const Trace& trace, CallCounter& counter) {
  const Process& process = trace[trace[step.event.thread].process];
  const Call call = trace[step.event].call;
  const Stack& stack = trace.sites[call.site];
  const List& requests = trace.lists[call.items];
  return {.number = number,
          .force = raw(step.force),
          .job = raw(process.job),
          .rank = raw(process.rank),
          .thread = static_cast<std::uint64_t>(std::ranges::find(process.threads, step.event.thread) -
                                               process.threads.begin()),
          .ordinal = step.force == Force::synchronise ? counter.collectives_before(step.event)
                                                      : counter.calls_before(step.event),
          .function = index(call.function),
          .offset = stack.empty() ? 0 : stack[0].offset,
          .comm = raw(call.comm),
          .subject = subject_of_poll(semantics(call.function), requests.empty() ? 0 : requests[0], call.receive.peer,
                                     call.receive.tag),
          .answer = step.answer,
          .tag = raw(step.tag)};
}

}  // namespace

void write_force_plan(const ForcePlan& plan, const Trace& trace, const std::filesystem::path& file) {
  std::multimap<EventRef, std::size_t> in_order;
  for (std::size_t number = 0; number < plan.steps.size(); ++number) in_order.emplace(plan.steps[number].event, number);
  LoggedPlan logged{raw(plan.sends), plan.synchronise_collectives ? 1U : 0U, plan.patience.count()};
  CallCounter counter(trace);
  for (const auto& [event, number] : in_order) {
    ensure(index(event.thread) < trace.threads.size() && event.position < trace[event.thread].events.size(),
           "a forced step names a call of the trace");
    logged.steps.push_back(plan_step(plan.steps[number], number, trace, counter));
  }
  std::ofstream out(file, std::ios::binary);
  if (!(out << encoded(logged) << std::flush)) {
    throw InputError(fmt::format("cannot write {}: {}", printable(file.string()), std::strerror(errno)));
  }
}

std::vector<StepResult> read_step_results(const std::filesystem::path& folder, std::size_t count) {
  std::vector<StepResult> results(count, StepResult::unreached);
  std::ifstream(folder / step_results_file, std::ios::binary)
      .read(reinterpret_cast<char*>(results.data()), std::ssize(results));
  return results;
}

}  // namespace mpirewind
