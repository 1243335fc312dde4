#include "tools/report/status_report.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "tools/report/phrases.hpp"
#include "tools/report/wording/real_runs.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using StatusJson = nlohmann::ordered_json;

constexpr std::array job_state_names{"moving", "quiet", "hung", "ended"};
constexpr std::array thread_place_names{"outside", "after", "polling", "inside"};
constexpr std::array process_state_names{"exited", "signalled", "vanished", "running", "unknown"};

double in_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

std::string status_headline(const JobStatus& status) {
  const Trace& trace = status.program.trace();
  if (status.state == JobState::ended) {
    return trace.launcher_status ? fmt::format("the launcher exited with status {}", *trace.launcher_status)
                                 : "no recorded process is running";
  }
  if (!status.quiet) return "no process shows its calls";
  if (status.state == JobState::moving && *status.quiet < std::chrono::seconds(1)) return "calls are finishing";
  if (status.state == JobState::moving) return fmt::format("a call finished {} ago", format_duration(*status.quiet));
  return "no call has finished for " + format_duration(*status.quiet) +
         (status.state == JobState::hung ? ", and none ever can" : "");
}

std::string phrase_steps(const JobStatus& status, const SitePasses& steps, Duration step_time) {
  std::string pace = format_duration(step_time) + " each";
  if (step_time > Duration{} && step_time < std::chrono::milliseconds(100))
    pace += fmt::format(", {} a second", format_count(std::chrono::seconds(1) / step_time));
  if (status.state == JobState::quiet || status.state == JobState::hung) pace += " while it moved";
  const std::string place = phrase_place(status.program.trace().sites[steps.site]);
  return fmt::format("{}, {}; counted at {}{}{}", format_count(steps.count), pace, name_of(steps.function),
                     place.empty() ? "" : ", ", place);
}

std::string phrase_thread(const ThreadPlace& thread) {
  using enum ThreadPlace::Where;
  if (!thread.function) return "outside MPI";
  const char* relation = thread.where == inside    ? "in"
                         : thread.where == polling ? "polling"
                         : thread.where == after   ? "after"
                                                   : "outside MPI, since";
  return fmt::format("{} {}", relation, name_of(*thread.function));
}

std::string phrase_ending(const Trace& trace, const Ending& ending) {
  if (ending.fate != Fate::stopped) return describe(trace, ending);
  if (ending.quiet < std::chrono::seconds(1)) return trace.running ? "making calls" : "made calls until the end";
  return fmt::format("no call finished for {}{}", format_duration(ending.quiet), ending.working ? ", computing" : "");
}

// "pids 311, 312 on node1; pid 97 on node2; and 60 more"
std::string phrase_hosts(const Trace& trace, const std::vector<ProcessId>& processes) {
  constexpr std::size_t named_max = 8;
  std::map<std::string, std::vector<std::int64_t>> pids;
  for (const ProcessId id : std::span(processes).first(std::min(processes.size(), named_max))) {
    if (trace[id].host != TextId::none) pids[trace.texts[trace[id].host]].push_back(trace[id].pid);
  }
  std::vector<std::string> parts;
  parts.reserve(pids.size() + 1);
  for (const auto& [host, numbers] : pids)
    parts.push_back(fmt::format("{} {} on {}", numbers.size() == 1 ? "pid" : "pids", fmt::join(numbers, ", "), host));
  if (!parts.empty() && processes.size() > named_max)
    parts.push_back(fmt::format("and {} more", format_count(processes.size() - named_max)));
  return fmt::format("{}", fmt::join(parts, "; "));
}

void add_group(const Trace& trace, const ProcessGroup& group, std::vector<std::string>& lines) {
  const std::string hosts = phrase_hosts(trace, group.processes);
  lines.emplace_back();
  lines.push_back(fmt::format("{}{}: {}", describe(trace, group.processes), hosts.empty() ? "" : " (" + hosts + ")",
                              phrase_ending(trace, group.ending)));
  if (group.ending.fate == Fate::unknown && !group.threads.front().function) return;
  for (const ThreadPlace& thread : group.threads) {
    const Stack& stack = trace.sites[thread.stack];
    lines.push_back(fmt::format("  {}{}{}", phrase_thread(thread), stack.empty() ? "" : "  ", phrase_place(stack)));
    for (const LabelledLine& frame : phrase_stack({.stack = stack}, false))
      lines.push_back(fmt::format("    {} {}", frame.label, frame.text));
  }
}

StatusJson stack_json(const Stack& stack) {
  StatusJson frames = StatusJson::array();
  for (const Frame& frame : stack) {
    frames.push_back({{"function", valid_utf8(frame.function)},
                      {"file", valid_utf8(frame.file)},
                      {"line", frame.line},
                      {"module", valid_utf8(frame.module)},
                      {"offset", frame.offset}});
  }
  return frames;
}

StatusJson group_json(const Trace& trace, const ProcessGroup& group) {
  const Ending& ending = group.ending;
  const bool was_ended = ending.fate == Fate::stopped && !trace.running;
  StatusJson json{{"state", was_ended ? "stopped" : process_state_names.at(index(ending.fate))},
                  {"quiet_seconds", in_seconds(ending.quiet)},
                  {"computing", ending.working}};
  for (const ProcessId id : group.processes) {
    json["processes"].push_back(
        {{"rank", trace.name_of(id)}, {"host", valid_utf8(trace.texts[trace[id].host])}, {"pid", trace[id].pid}});
  }
  for (const ThreadPlace& thread : group.threads) {
    json["threads"].push_back({{"where", thread_place_names.at(index(thread.where))},
                               {"call", thread.function ? StatusJson(name_of(*thread.function)) : StatusJson()},
                               {"stack", stack_json(trace.sites[thread.stack])}});
  }
  return json;
}

}  // namespace

std::string status_text(const JobStatus& status, Duration step_time, const std::string& recording,
                        std::size_t groups_max) {
  const Trace& trace = status.program.trace();
  std::vector<std::string> lines{
      fmt::format("{}: {}", job_state_names.at(index(status.state)), status_headline(status))};
  if (status.judgement.hang) {
    lines.push_back(
        fmt::format("  {}: {}", status.state == JobState::hung ? "cause" : "looks hung", word(status.judgement)));
  }
  if (status.suspended)
    lines.push_back(
        fmt::format("  note: no process has given a sign of life for {}, so each is suspended or past MPI_Finalize",
                    format_duration(*status.suspended)));
  if (status.steps) lines.push_back("  step: " + phrase_steps(status, *status.steps, step_time));
  for (const Gap& gap : trace.gaps) lines.push_back("  gap: " + gap.cause);

  const std::span<const ProcessGroup> groups(status.groups);
  for (const ProcessGroup& group : groups.first(std::min(groups.size(), groups_max))) add_group(trace, group, lines);
  if (groups.size() > groups_max) {
    std::vector<ProcessId> rest;
    for (const ProcessGroup& group : groups.subspan(groups_max))
      rest.insert(rest.end(), group.processes.begin(), group.processes.end());
    lines.emplace_back();
    lines.push_back(fmt::format("{}: at {}, which --all shows", describe(trace, rest),
                                format_count(groups.size() - groups_max, "other place")));
  }
  if (status.judgement.hang || status.state == JobState::ended) {
    lines.emplace_back();
    lines.push_back("for the report, run: mpirewind check " + shell_word(recording));
  }
  std::string text;
  for (const std::string& line : lines) text += printable(line) + '\n';
  return text;
}

std::string status_json(const JobStatus& status, Duration step_time) {
  const Trace& trace = status.program.trace();
  StatusJson json{{"state", job_state_names.at(index(status.state))}};
  if (status.quiet) json["quiet_seconds"] = in_seconds(*status.quiet);
  if (status.judgement.hang) json["cause"] = valid_utf8(word(status.judgement));
  if (const std::optional<SitePasses>& steps = status.steps) {
    json["step"] = {{"count", steps->count},
                    {"seconds_each", in_seconds(step_time)},
                    {"call", name_of(steps->function)},
                    {"stack", stack_json(trace.sites[steps->site])}};
  }
  json["gaps"] = StatusJson::array();
  for (const Gap& gap : trace.gaps) json["gaps"].push_back(valid_utf8(gap.cause));
  json["groups"] = StatusJson::array();
  for (const ProcessGroup& group : status.groups) json["groups"].push_back(group_json(trace, group));
  return json.dump(2) + '\n';
}

}  // namespace mpirewind
