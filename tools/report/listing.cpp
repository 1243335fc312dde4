#include "tools/report/listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "tools/report/wording/extrapolated.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

void list_line(OutputFile& out, std::string_view line) { out.write(printable(line) + '\n'); }

std::string with_result(const Trace& trace, const Event& event) {
  std::string result = describe_result(trace, event.call);
  if (event.timing.repeats > 1) result += ", " + format_count(event.timing.repeats, "time");
  if (event.timing.worked) result += ", with work in between";
  return describe(trace, event.call) + (result.empty() ? "" : " -> " + result);
}

void list_event(const Trace& trace, const Event& event, Position position, Duration origin, OutputFile& out) {
  const std::string place = describe(trace.sites[event.call.site]);
  const bool took_time = event.timing.duration > Duration{};
  list_line(out, fmt::format("{:>8} {:>12.6f} {:>9}  {}{}{}", position + 1,
                             std::chrono::duration<double>(event.timing.start - origin).count(),
                             took_time ? format_duration(event.timing.duration) : "", with_result(trace, event),
                             place.empty() ? "" : "   ", place));
}

void list_stack(const Stack& stack, OutputFile& out) {
  for (const Frame& frame : stack) list_line(out, fmt::format("{:34}at {}", "", describe(frame)));
}

void list_thread(const Trace& trace, ThreadId thread, const ListingOptions& options, OutputFile& out) {
  // A copy takes its cache with it when it goes.
  const Sequence events = trace[thread].events;
  const Sequence& main = trace[trace[trace[thread].process].threads.front()].events;
  const Duration origin = main.empty() ? Duration{} : main.timing(0).start;
  const Position head = options.first.value_or(options.last ? 0 : events.size());
  const Position tail = events.size() - std::min(options.last.value_or(0), events.size());
  for (Position position = 0; position < events.size(); ++position) {
    if (position == head && head < tail) {
      list_line(out, fmt::format("{:>8}  {} left out", "...", format_count(tail - head, "call")));
      position = tail - 1;
      continue;
    }
    const Event event = events.at(position);
    list_event(trace, event, position, origin, out);
    if (options.stacks) list_stack(trace.sites[event.call.site], out);
  }
}

std::string heading_of(const Trace& trace, ProcessId id) {
  const Process& process = trace[id];
  return "rank " + trace.name_of(id) + (process.host == TextId::none ? "" : " on " + trace.texts[process.host]) +
         (process.pid == 0 ? "" : fmt::format(", pid {}", process.pid));
}

// The same for processes that ended alike, whenever they did.
std::string last_state(const Trace& trace, const Process& process) {
  std::string ending = process.ending.fate == Fate::stopped ? "was stopped" : describe(trace, process.ending);
  const Sequence& events = trace[process.threads.front()].events;
  if (events.empty()) return ending;
  const Call& last = events.call(events.size() - 1);
  const bool inside = last.outcome == Outcome::unfinished || last.outcome == Outcome::empty;
  const std::string place = describe(trace.sites[last.site]);
  return fmt::format("{}, {} {}{}{}", ending, inside ? "in" : "after", name_of(last.function),
                     place.empty() ? "" : "   ", place);
}

void list_endings(const Trace& trace, const std::vector<ProcessId>& processes, OutputFile& out) {
  std::map<std::string, std::size_t> group_of;
  std::vector<std::pair<std::string, std::vector<ProcessId>>> groups;
  for (const ProcessId process : processes) {
    const auto [entry, added] = group_of.emplace(last_state(trace, trace[process]), groups.size());
    if (added) groups.push_back({entry->first, {}});
    groups[entry->second].second.push_back(process);
  }
  for (const auto& [state, members] : groups) list_line(out, fmt::format("{}: {}", describe(trace, members), state));
}

}  // namespace

void list_heading(const Trace& trace, OutputFile& out) {
  std::set<TextId> hosts;
  for (const Process& process : trace.processes) hosts.insert(process.host);
  hosts.erase(TextId::none);
  list_line(out, format_count(trace.processes.size(), "process", "processes") +
                     (trace.jobs.size() > 1 ? " in " + format_count(trace.jobs.size(), "job") : "") +
                     (hosts.empty() ? "" : " on " + format_count(hosts.size(), "host")) + ", " +
                     format_count(trace.census.calls, "call"));
  if (!trace.library.empty()) list_line(out, "library: " + trace.library);
  if (const auto provenance = provenance_of(trace)) list_line(out, describe(*provenance));
  for (const auto& [name, value] : trace.settings) {
    if (!is_provenance_setting(name)) list_line(out, fmt::format("setting: {}={}", name, value));
  }
  if (trace.launcher_status) list_line(out, fmt::format("launcher: exited with status {}", *trace.launcher_status));
  for (const Gap& gap : trace.gaps) list_line(out, "gap: " + gap.cause);
  for (const auto& [fault, struck] : trace.injections)
    list_line(out, fmt::format("injected: {}, which {}", fault,
                               struck.empty() ? "never struck" : "struck " + describe(trace, struck)));
  for (const std::string& spot : trace.blind_spots) list_line(out, "note: " + spot);
}

void list_calls(const Trace& trace, const ListingOptions& options, OutputFile& out) {
  list_line(out, "");
  list_line(out, fmt::format("{:>8} {:>12} {:>9}", "call", "start (s)", "took"));
  for (const ProcessId id : options.processes) {
    const Process& process = trace[id];
    list_line(out, heading_of(trace, id));
    for (std::size_t number = 0; number < process.threads.size(); ++number) {
      if (process.threads.size() > 1) list_line(out, fmt::format("  thread {}", number));
      list_thread(trace, process.threads[number], options, out);
    }
    list_line(out, fmt::format("{:32}{}", "", describe(trace, process.ending)));
    if (!options.stacks) continue;
    list_stack(trace.sites[process.ending.fault], out);
    for (const auto& [thread, stack] : process.ending.stacks) {
      list_line(out, fmt::format("{:32}{} stood", "", thread ? fmt::format("thread {}", *thread) : "another thread"));
      list_stack(trace.sites[stack], out);
    }
  }
}

void list_totals(const Trace& trace, const std::vector<ProcessId>& processes, OutputFile& out) {
  struct Total {
    std::uint64_t calls = 0;
    std::chrono::duration<double> time{};
  };
  std::vector<Total> totals(function_count);
  for (const ProcessId process : processes) {
    for (const ThreadId thread : trace[process].threads) {
      const Sequence events = trace[thread].events;
      for (Position position = 0; position < events.size(); ++position) {
        const Timing timing = events.timing(position);
        Total& total = totals[index(events.call(position).function)];
        total.calls += timing.repeats;
        total.time += timing.duration;
      }
    }
  }
  list_line(out, "");
  list_line(out, fmt::format("{:<32}{:>15}{:>14}", "function", "calls", "time (s)"));
  for (std::size_t row = 0; row < totals.size(); ++row) {
    if (totals[row].calls == 0) continue;
    list_line(out, fmt::format("{:<32}{:>15}{:>14.6f}", name_of(as<Function>(row)), format_count(totals[row].calls),
                               totals[row].time.count()));
  }
  list_line(out, "");
  list_endings(trace, processes, out);
}

}  // namespace mpirewind
