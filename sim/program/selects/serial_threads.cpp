#include "sim/program/selects/serial_threads.hpp"

#include <map>
#include <optional>
#include <utility>

#include "sim/program/selects/select.hpp"
#include "traces/frames.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

bool involves_others(const Semantics& meaning) {
  return (meaning.action >= Action::send && meaning.action <= Action::complete) || meaning.pattern != Pattern::none;
}

// The first thread starts and joins the others, so it is taken to hand over, unless it does their work too.
bool may_compete(const Trace& trace, const SerialCalls& pair) {
  const Stack& one = trace.sites[trace.call(pair.earlier).site];
  const Stack& other = trace.sites[trace.call(pair.later).site];
  if (one.empty() || other.empty() || (other.front().module.empty() && !is_script(other))) return false;
  const ThreadId first = trace[trace[pair.later.thread].process].threads.front();
  return (pair.earlier.thread != first && pair.later.thread != first) || one.front().function == other.front().function;
}

}  // namespace

std::vector<std::vector<SerialCalls>> find_serial_threads(const Trace& trace) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::vector<SerialCalls>> by_sites;
  for (const Process& process : trace.processes) {
    if (process.threads.size() == 1) continue;
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::optional<SerialCalls>> own;
    std::optional<EventRef> previous;
    for_each_call_of(trace, trace[process.threads.front()].process, [&](EventRef event, const Call call) {
      const Semantics& meaning = semantics(call.function);
      if (!involves_others(meaning) || call.outcome != Outcome::returned) return;
      const std::optional<EventRef> earlier = std::exchange(previous, event);
      if (!earlier || earlier->thread == event.thread || meaning.form != Form::blocking) return;
      const Event before = trace[*earlier];
      const SerialCalls pair{*earlier, event};
      const auto [entry, is_new] = own.try_emplace({site_key(before.call), site_key(call)});
      if (is_new && may_compete(trace, pair)) entry->second = pair;
      if (before.timing.end() > trace[event].timing.start) entry->second.reset();
    });
    for (const auto& [sites, pair] : own) {
      if (pair) by_sites[sites].push_back(*pair);
    }
  }
  std::vector<std::vector<SerialCalls>> found;
  found.reserve(by_sites.size());
  for (auto& [sites, pairs] : by_sites) found.push_back(std::move(pairs));
  return found;
}

}  // namespace mpirewind
