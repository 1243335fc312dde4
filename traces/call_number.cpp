#include "traces/call_number.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "traces/error.hpp"
#include "traces/formats/text/who.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {

std::string format_call_number(const Trace& trace, EventRef event) {
  const ProcessId process = trace[event.thread].process;
  const auto thread = std::ranges::find(trace[process].threads, event.thread) - trace[process].threads.begin();
  return fmt::format("{}{}:{}", trace.name_of(process), thread > 0 ? fmt::format(".{}", thread) : "",
                     event.position + 1);
}

EventRef parse_call_number(const Trace& trace, std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::string_view digits = text.substr(colon + 1);
  Position number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (colon == std::string_view::npos || colon == 0 || error != std::errc() || end != digits.end())
    throw InputError("PROCESS:N is expected, such as 0:12 for the call of rank 0 that show numbers 12");
  const text_format::Who who = text_format::parse_who(text.substr(0, colon));
  const std::vector<ProcessId> processes = processes_of(who, trace);
  if (processes.size() != 1) throw InputError("just one process is expected");
  const std::string name = "rank " + trace.name_of(processes.front());
  const std::vector<ThreadId>& threads = trace[processes.front()].threads;
  if (who.thread >= threads.size())
    throw InputError(fmt::format("{} has {} in MPI, numbered from 0", name, format_count(threads.size(), "thread")));
  const Position calls = trace[threads[who.thread]].events.size();
  if (number == 0 || number > calls) {
    throw InputError(fmt::format("{}{} has {}, numbered from 1", name,
                                 threads.size() > 1 ? fmt::format(", thread {},", who.thread) : "",
                                 format_count(calls, "call")));
  }
  return {threads[who.thread], number - 1};
}

}  // namespace mpirewind
