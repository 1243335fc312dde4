#include "traces/rerun_plan.hpp"

#include <algorithm>
#include <fstream>
#include <numeric>
#include <unordered_map>

#include "traces/last_calls.hpp"
#include "traces/log/records.hpp"
#include "traces/provenance.hpp"
#include "traces/requests.hpp"

namespace mpirewind {
namespace {

// The reader starts a call at the end of the last one that a callback made inside it.
bool may_enclose_earlier_calls(const Sequence& events, Position position) {
  const Action action = semantics(events.call(position).function).action;
  if (position == 0 || (action >= Action::send && action <= Action::start)) return false;
  const Duration previous_end = events.timing(position - 1).end();
  return events.timing(position).start == previous_end;
}

class ThreadCompiler {
 public:
  ThreadCompiler(const Trace& trace, const std::vector<ForceStep>& steps)
      : trace_(trace), steps_(steps), in_order_(steps.size()) {
    std::iota(in_order_.begin(), in_order_.end(), 0);
    std::ranges::stable_sort(in_order_, {}, [&](std::size_t number) { return steps[number].event; });
  }

  ExpectedThread compile(ThreadId thread) const {
    // A copy takes its cache with it when it goes.
    const Sequence events = trace_[thread].events;
    ExpectedThread compiled{.is_whole = is_whole(trace_, thread) ? 1U : 0U};
    Encoder order(compiled.order);
    std::unordered_map<std::string, std::uint64_t> numbers;
    CountedCalls counted;
    for (Position position = 0; position < events.size(); ++position) {
      const Call& call = events.call(position);
      if (position == 0) compiled.first = CallOutline::of(call.function, call);
      if (call.outcome == Outcome::empty) {
        // How many calls of MPI_Win_sync are logged depends on the time that they take.
        if (call.function == Function::Win_sync) continue;
        (can_poll_window(semantics(call.function)) ? counted.rereads : counted.failed_polls) +=
            events.timing(position).repeats;
        continue;
      }
      ExpectedCall expected = expect(call, {thread, position});
      expected.may_enclose = may_enclose_earlier_calls(events, position) ? 1 : 0;
      const auto [entry, is_new] = numbers.try_emplace(encoded(expected), numbers.size());
      if (is_new) compiled.distinct.push_back(std::move(expected));
      order.put(std::exchange(counted, {}));
      order.put(entry->second);
    }
    order.put(counted);
    return compiled;
  }

 private:
  ExpectedCall expect(const Call& call, EventRef event) const {
    ExpectedCall expected{CallOutline::of(call.function, call)};
    const bool completes = asks_for_completion(semantics(call.function).action);
    if (call.outcome == Outcome::returned)
      expected.answers = digest_answers(call.status, trace_.lists[completes ? call.results : ListId::none]);
    const auto event_of = [&](std::size_t number) { return steps_[number].event; };
    for (auto next = std::ranges::lower_bound(in_order_, event, {}, event_of);
         next != in_order_.end() && event_of(*next) == event; ++next) {
      const std::size_t number = *next;
      const ForceStep& step = steps_[number];
      expected.steps.push_back({.number = step.force == Force::expect ? number : PlannedStep::unnumbered,
                                .force = raw(step.force),
                                .function = index(call.function),
                                .answer = step.answer});
    }
    return expected;
  }

  const Trace& trace_;
  const std::vector<ForceStep>& steps_;
  std::vector<std::size_t> in_order_;
};

// Without a compiler, no calls are expected.
std::string compile_rerun(const Trace& trace, LoggedPlan plan, const ThreadCompiler* compiler,
                          const std::optional<ForceStep>& stop) {
  if (stop) plan.steps.push_back(read_force_plan(force_plan_text({.steps = {*stop}}, trace)).steps.at(0));
  for (PlannedStep& step : plan.steps) step.offset = 0;
  std::string sections;
  for (const Process& process : trace.processes) {
    std::vector<ExpectedThread> threads;
    for (std::size_t nth = 0; compiler != nullptr && nth < process.threads.size(); ++nth)
      threads.push_back(compiler->compile(process.threads[nth]));
    const std::string section = encoded(threads);
    plan.sections.push_back(
        {raw(process.job), raw(process.rank), trace[process.job].size, sections.size(), section.size()});
    sections += section;
  }
  return compile_force_plan(std::move(plan), sections);
}

}  // namespace

std::optional<std::string> why_not_rerunnable(const Trace& trace) {
  if (is_extrapolated(trace)) return "it is extrapolated, so no run has given its results";
  if (trace.library.empty() || !trace.blind_spots.empty())
    return "it was not made by mpirewind record, so it need not hold every call and its result";
  const auto hole = std::ranges::find(trace.gaps, true, &Gap::hole);
  return hole != trace.gaps.end() ? std::optional(hole->cause) : std::nullopt;
}

bool is_whole(const Trace& trace, ThreadId thread) {
  const ProcessId id = trace[thread].process;
  const Fate fate = trace[id].ending.fate;
  return (fate == Fate::exited || fate == Fate::signalled) &&
         (trace[id].threads.size() == 1 || !has_crashed(trace, id));
}

Duration patience_for_rerun(const Trace& trace) {
  Duration longest{};
  for (const Thread& thread : trace.threads) {
    const Sequence events = thread.events;
    std::optional<Duration> last_end;
    for (Position position = 0; position < events.size(); ++position) {
      if (events.call(position).outcome == Outcome::empty) continue;
      const Duration end = events.timing(position).end();
      longest = std::max(longest, end - last_end.value_or(end));
      last_end = end;
    }
  }
  return ForcePlan().patience + 2 * longest;
}

ForceStep stop_before(const Trace& trace, EventRef event) {
  const Sequence& events = trace[event.thread].events;
  std::int64_t failed_polls = 0;  // in a row, up to and with this one
  for (Position end = event.position + 1; end > 0 && events.call(end - 1).outcome == Outcome::empty; --end)
    ++failed_polls;
  return {Force::stop, event, failed_polls - 1};
}

std::string compile_rerun_as_recorded(const Trace& trace, const ForcePlan& answers,
                                      const std::optional<ForceStep>& stop, std::vector<PlannedFault> faults) {
  const auto holds = [&](const ForceStep& step) {
    return holds_receive(step.force, trace[step.event.thread].events.call(step.event.position).function);
  };
  const ThreadCompiler compiler(trace, answers.steps);
  return compile_rerun(trace,
                       {.patience_ns = answers.patience.count(),
                        .holds_receives = std::ranges::any_of(answers.steps, holds) ? 1U : 0U,
                        .faults = std::move(faults)},
                       &compiler, stop);
}

std::string compile_rerun_along(const Trace& trace, std::string_view plan_text, const std::optional<ForceStep>& stop,
                                std::vector<PlannedFault> faults) {
  LoggedPlan plan = read_force_plan(plan_text);
  plan.patience_ns = patience_for_rerun(trace).count();
  plan.faults = std::move(faults);
  return compile_rerun(trace, std::move(plan), nullptr, stop);
}

std::optional<Notice> read_notice(const std::filesystem::path& folder, Topic topic) {
  std::ifstream file(folder / topic_files.at(index(topic)), std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  try {
    return Decoder(bytes).take<Notice>();
  } catch (const Undecodable&) {
    return std::nullopt;  // it is absent, or only being written
  }
}

EventRef recorded_call_at(const Trace& trace, const Notice& notice) {
  if (notice.job >= trace.jobs.size() || notice.rank < 0 || notice.rank >= trace.jobs[notice.job].size) return {};
  const Process& process = trace.processes[index(trace.jobs[notice.job].first) + notice.rank];
  if (notice.thread >= process.threads.size()) return {};
  EventRef event{process.threads[notice.thread], 0};
  const Sequence& events = trace[event.thread].events;
  for (std::uint64_t ordinal = 0; event.position < events.size(); ++event.position) {
    if (events.call(event.position).outcome != Outcome::empty && ordinal++ == notice.ordinal) break;
  }
  return event;
}

}  // namespace mpirewind
