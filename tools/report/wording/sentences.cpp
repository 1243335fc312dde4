#include "tools/report/wording/sentences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "traces/place.hpp"

namespace mpirewind {

std::string who(const Trace& trace, std::vector<ProcessId> processes) {
  std::ranges::sort(processes);
  processes.erase(std::unique(processes.begin(), processes.end()), processes.end());
  return describe(trace, processes, 4);
}

std::string who(const Trace& trace, ProcessId process) { return "rank " + trace.name_of(process); }
std::string who(const Trace& trace, EventRef event) { return who(trace, trace[event.thread].process); }

std::string call_at(const Trace& trace, EventRef event) {
  const Call call = trace.call(event);
  const Frame* frame = shown_frame(trace.sites[call.site]);
  return function_name(trace, call) + (frame == nullptr ? "" : " at " + place_of(*frame));
}

std::string_view noun_for(Object object) {
  constexpr auto nouns = std::to_array<std::string_view>({"communicator", "communicator", "window", "file", "request",
                                                          "datatype", "group", "port", "reduction operation"});
  return nouns.at(index(object));
}

std::string describe(const Trace& trace, const CommunicatorName& comm) {
  if (!exists(comm.maker)) return comm.is_self ? "MPI_COMM_SELF" : "MPI_COMM_WORLD";
  return fmt::format("the {} made by {}", noun_for(semantics(trace.call(comm.maker).function).makes),
                     call_at(trace, comm.maker));
}

std::ptrdiff_t number_in_process(const Trace& trace, ThreadId thread) {
  const std::vector<ThreadId>& threads = trace[trace[thread].process].threads;
  return std::ranges::find(threads, thread) - threads.begin();
}

std::string both_threads(const Trace& trace, EventRef one, EventRef other) {
  return fmt::format("threads {} and {} of {}", number_in_process(trace, one.thread),
                     number_in_process(trace, other.thread), who(trace, one));
}

bool are_collective(const Trace& trace, const ThreadsTakeTurns& turns) {
  return semantics(trace.call(turns.earlier).function).pattern != Pattern::none &&
         semantics(trace.call(turns.later).function).pattern != Pattern::none;
}

std::string describe(const Trace& trace, const ThreadsTakeTurns& turns) {
  return fmt::format(
      "{} take turns at {} ({}, then {})", both_threads(trace, turns.earlier, turns.later),
      are_collective(trace, turns) ? "collective calls that share a communicator" : "one epoch of a window",
      call_at(trace, turns.earlier), call_at(trace, turns.later));
}

std::string describe(const Trace& trace, const WayOn& way) {
  using enum WayOn::By;
  switch (way.by) {
    case gap: return trace.gaps.front().cause;
    case death: return who(trace, way.process) + " has died, and the launcher or the library may yet act on that";
    case computing: return who(trace, way.process) + " is computing";
    case polling: return who(trace, way.process) + " polls, and its loop may have another way out";
    case being_outside:
      return who(trace, way.process) + " is outside MPI, and may be waiting for a timer, a file or a child";
    case other_thread: return who(trace, way.process) + " may have a thread that has yet to call MPI";
    case call: break;
  }
  return fmt::format("{} of {} may yet return", call_at(trace, way.call), who(trace, way.process));
}

std::string in_a_row(const std::vector<std::string>& parts) {
  std::string text;
  for (std::size_t nth = 0; nth < parts.size(); ++nth)
    text += (nth == 0 ? "" : nth + 1 == parts.size() ? " and " : ", ") + parts[nth];
  return text;
}

std::string describe(const Limit& limit) {
  return fmt::format("{} {}{}", format_amount(limit.resource, limit.amount), is_size(limit.resource) ? "of " : "",
                     noun_of(limit.resource));
}

std::string why_it_fails(const Limit& limit) {
  return (limit.resource == Resource::launcher_descriptors ? "its launcher has " : "it has ") + describe(limit);
}

std::string describe(const Holdings& held) {
  std::vector<std::string> parts;
  for (std::size_t holding = 0; holding < holding_count; ++holding) {
    const std::string noun(noun_of(as<Holding>(holding)));
    const std::string plural = noun + (noun.ends_with("child") ? "ren" : noun.ends_with('s') ? "es" : "s");
    if (held.counts[holding] > 0)
      parts.push_back(format_count(static_cast<std::uint64_t>(held.counts[holding]), noun, plural));
  }
  return in_a_row(parts);
}

std::string describe(const LoopSource& loop) {
  if (loop.file.empty()) return "the main loop";
  return fmt::format("the loop {} {}", loop.chosen ? "through" : "at",
                     place_of({.file = loop.file, .line = loop.line}));
}

std::string describe(const MeasuredGrowth& growth) {
  const auto rates = [](MeasuredGrowth::Rates of) {
    return fmt::format("{:.3g} descriptor{} and {}", of.descriptors, of.descriptors == 1 ? "" : "s",
                       format_bytes_rounded({static_cast<std::uint64_t>(std::max(of.resident_bytes, 0.0))}));
  };
  return fmt::format("in cycles {} to {}, rank {} grew by {} a cycle; the model of {} has {}",
                     format_count(growth.from_cycle), format_count(growth.to_cycle), growth.process,
                     rates(growth.measured), growth.library, rates(growth.modelled));
}

}  // namespace mpirewind
