#include "traces/force_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <set>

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

  struct Reached : CallsBefore {
    Position position = 0;
  };

  const Reached& advance_to(EventRef event) {
    Reached& reached = reached_[event.thread];
    for (; reached.position < event.position; ++reached.position) {
      const Call& call = trace_[event.thread].events.call(reached.position);
      if (call.outcome == Outcome::empty) continue;
      ++reached.count;
      reached.path = extend_path(reached.path, call.function);
    }
    return reached;
  }

 private:
  const Trace& trace_;
  std::map<ThreadId, Reached> reached_;
};

CallsBefore calls_of_its_function(const Trace& trace, EventRef event) {
  const Sequence& events = trace[event.thread].events;
  const Function function = events.call(event.position).function;
  CallsBefore before;
  for (Position position = 0; position < event.position; ++position)
    before.count +=
        events.call(position).function == function && events.call(position).outcome != Outcome::empty ? 1 : 0;
  return before;
}

PlannedStep plan_step(const ForceStep& step, std::size_t number, const Trace& trace, CallCounter& counter) {
  const Process& process = trace[trace[step.event.thread].process];
  const Call call = trace.call(step.event);
  const Stack& stack = trace.sites[call.site];
  const List& requests = trace.lists[call.items];
  const CallsBefore before = counts_its_function(step.force) ? calls_of_its_function(trace, step.event)
                             : step.before                   ? *step.before
                                                             : counter.advance_to(step.event);
  return {.number = number,
          .force = raw(step.force),
          .job = raw(process.job),
          .rank = raw(process.rank),
          .thread = static_cast<std::uint64_t>(std::ranges::find(process.threads, step.event.thread) -
                                               process.threads.begin()),
          .ordinal = before.count,
          .path = before.path,
          .function = index(call.function),
          .offset = stack.empty() ? 0 : stack[0].offset,
          .subject = subject_of_poll(semantics(call.function), requests.empty() ? 0 : requests[0], call.receive.peer,
                                     call.receive.tag),
          .answer = step.answer};
}

// A persistent send gets its mode when it is made, so the calls that made a start's requests are what is forced.
std::vector<ForceStep> steps_for_start(const Trace& trace, EventRef start) {
  const Sequence& events = trace[start.thread].events;
  const List& started = trace.lists[events.call(start.position).items];
  std::set<std::int64_t> sought(started.begin(), started.end());
  std::vector<ForceStep> steps;
  for (Position at = start.position; at-- > 0 && !sought.empty();) {
    const Call& call = events.call(at);
    if (sought.erase(raw(call.request)) > 0 && call.function == Function::Send_init && call.send.peer != Rank::null) {
      steps.push_back({Force::synchronous, {start.thread, at}});
    }
  }
  return sought.empty() ? steps : std::vector<ForceStep>();
}

std::vector<ForceStep> with_starts_resolved(std::vector<ForceStep> steps, const Trace& trace) {
  for (std::size_t number = 0, given = steps.size(); number < given; ++number) {
    const EventRef event = steps[number].event;
    ensure(index(event.thread) < trace.threads.size() && event.position < trace[event.thread].events.size(),
           "a forced step names a call of the trace");
    if (steps[number].force != Force::synchronous || semantics(trace.call(event).function).action != Action::start)
      continue;
    const std::vector<ForceStep> makers = steps_for_start(trace, event);
    if (!makers.empty()) steps[number].force = Force::expect;
    steps.insert(steps.end(), makers.begin(), makers.end());
  }
  return steps;
}

constexpr std::int64_t plan_version = 2;
constexpr std::string_view fault_start = "fault=";
constexpr auto force_names = std::to_array<std::string_view>(
    {"expect", "sender", "request", "succeed", "hold-polls", "synchronous", "buffered", "follow", "follow-entry",
     "match-first", "lock-lazily", "withhold", "fail-poll", "await-poll", "stop", "pause", "fail-probes"});
constexpr auto send_rule_names = std::to_array<std::string_view>({"library", "synchronous", "buffered"});
static_assert(force_names.size() == index(Force::fail_probes) + 1);

// The words of one line, which are read in a fixed order.
class PlanLine {
 public:
  PlanLine(std::string_view line, std::size_t number) : words_(split(line, ' ')), number_(number) {}

  std::string_view word(std::string_view key) {
    const std::string start = std::string(key) + "=";
    if (next_ == words_.size() || !words_[next_].starts_with(start)) refuse(fmt::format("'{}' is expected", start));
    return words_[next_++].substr(start.size());
  }
  std::int64_t number(std::string_view key) {
    const std::string_view text = word(key);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) refuse(fmt::format("{} is no number", in_quotes(text)));
    return value;
  }
  std::uint64_t count(std::string_view key) { return static_cast<std::uint64_t>(number(key)); }
  std::uint64_t choice(std::string_view key, std::span<const std::string_view> names) {
    const std::string_view name = word(key);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) refuse(fmt::format("{} is unknown", in_quotes(name)));
    return found - names.begin();
  }
  void finish() const {
    if (next_ < words_.size()) refuse(fmt::format("{} is unknown", in_quotes(words_[next_])));
  }
  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("line {} of the force plan: {}", number_, cause));
  }

 private:
  std::vector<std::string_view> words_;
  std::size_t number_;
  std::size_t next_ = 0;
};

std::string write_step(const PlannedStep& step) {
  return fmt::format("force={} job={} rank={} thread={} ordinal={} path={} call={} offset={} subject={} answer={}\n",
                     force_names[step.force], step.job, step.rank, step.thread, step.ordinal, step.path,
                     function_table::names[step.function], step.offset, step.subject, step.answer);
}

// Version 1 has no path, and two fields that steer nothing.
PlannedStep read_step(PlanLine& line, std::uint64_t number, std::int64_t version) {
  PlannedStep step{number,
                   line.choice("force", force_names),
                   line.count("job"),
                   line.number("rank"),
                   line.count("thread"),
                   line.count("ordinal"),
                   version > 1 ? line.count("path") : 0,
                   line.choice("call", function_table::names),
                   line.count("offset")};
  if (version == 1) line.number("comm");
  step.subject = line.number("subject");
  step.answer = line.number("answer");
  if (version == 1) line.number("tag");
  return step;
}

}  // namespace

std::string force_plan_text(const ForcePlan& plan, const Trace& trace) {
  const std::vector<ForceStep> steps = with_starts_resolved(plan.steps, trace);
  std::multimap<EventRef, std::size_t> in_order;
  for (std::size_t number = 0; number < steps.size(); ++number) in_order.emplace(steps[number].event, number);
  std::vector<PlannedStep> planned(steps.size());
  CallCounter counter(trace);
  for (const auto& [event, number] : in_order) planned[number] = plan_step(steps[number], number, trace, counter);
  std::string text =
      fmt::format("plan={} sends={} synchronise={} patience-ns={}\n", plan_version, send_rule_names[index(plan.sends)],
                  plan.synchronise_collectives ? 1 : 0, plan.patience.count());
  for (const PlannedStep& step : planned) text += write_step(step);
  for (const Injection& injection : trace.injections) text += fmt::format("{}{}\n", fault_start, injection.fault);
  for (const std::string& fault : plan.faults) text += fmt::format("{}{}\n", fault_start, fault);
  return text;
}

LoggedPlan read_force_plan(std::string_view text) {
  const std::vector<std::string_view> lines = split(trim(text), '\n');
  PlanLine first(lines.empty() ? "" : lines[0], 1);
  const std::int64_t version = first.number("plan");
  if (version < 1 || version > plan_version) first.refuse("its format is newer than this mpirewind reads");
  LoggedPlan plan{first.choice("sends", send_rule_names), first.count("synchronise"), first.number("patience-ns")};
  first.finish();
  for (std::size_t at = 1; at < lines.size(); ++at) {
    if (lines[at].empty()) continue;
    if (lines[at].starts_with(fault_start)) {
      plan.faults.push_back({std::string(lines[at].substr(fault_start.size()))});
      continue;
    }
    PlanLine line(lines[at], at + 1);
    plan.steps.push_back(read_step(line, plan.steps.size(), version));
    line.finish();
  }
  return plan;
}

std::string compile_force_plan(LoggedPlan plan, std::string_view sections) {
  for (const PlannedStep& step : plan.steps) {
    if (holds_receive(as<Force>(step.force), as<Function>(step.function))) plan.holds_receives = 1;
  }
  std::ranges::stable_sort(plan.steps, {},
                           [](const PlannedStep& step) { return std::pair(step.thread, step.ordinal); });
  const std::string head = encoded(plan);
  return fmt::format("{}{}{}", bytes_of(std::uint64_t{head.size()}), head, sections);
}

std::vector<StepResult> read_step_results(const std::filesystem::path& folder, std::size_t count) {
  std::vector<StepResult> results(count, StepResult::unreached);
  std::ifstream(folder / step_results_file, std::ios::binary)
      .seekg(first_step_offset)
      .read(reinterpret_cast<char*>(results.data()), std::ssize(results));
  return results;
}

std::optional<std::filesystem::file_time_type> time_of_last_steering(const std::filesystem::path& folder) {
  std::error_code absent;
  const auto time = last_write_time(folder / step_results_file, absent);
  return absent ? std::nullopt : std::optional(time);
}

void abandon_plan(const std::filesystem::path& folder) {
  std::fstream(folder / step_results_file, std::ios::binary | std::ios::in | std::ios::out)
      .seekp(abandoned_offset)
      .put(1);
}

}  // namespace mpirewind
