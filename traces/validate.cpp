#include "traces/validate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/names.hpp"
#include "traces/quantity.hpp"
#include "traces/unread_calls.hpp"

namespace mpirewind {
namespace {

template <typename Enum>
bool has_name(Enum value) {
  return index(value) < names_of<Enum>.size();
}

bool is_handle_number(std::int64_t number) {
  return number >= raw(Handle::unknown) && number <= static_cast<std::int64_t>(trace_limits::handle.most);
}

bool is_sound(const Trace& trace, const Side& side) {
  if (index(side.type) >= trace.types.size() ||
      std::max({index(side.counts), index(side.types), index(side.peers)}) >= trace.lists.size())
    return false;
  return side.types == ListId::none || std::ranges::all_of(trace.lists[side.types], [&](std::int64_t type) {
           return static_cast<std::size_t>(type) < trace.types.size();
         });
}

bool has_countable_size(const Trace& trace, const Side& side) {
  const List& counts = trace.lists[side.counts];
  const List& types = trace.lists[side.types];
  for (std::size_t member = 0; member < std::max({counts.size(), types.size(), std::size_t{1}}); ++member) {
    const std::int64_t count = member < counts.size() ? counts[member] : side.count;
    const Bytes element = trace.types[member < types.size() ? as<TypeId>(types[member]) : side.type].size;
    if (std::uint64_t size = 0; count > 0 && __builtin_mul_overflow(element.count, count, &size)) return false;
  }
  return true;
}

// Many calls may share one long list, so `sound` is the last that was found to be.
bool has_sound_requests(const Trace& trace, const Call& call, ListId& sound) {
  const List& requests = trace.lists[call.items];
  if (call.items != sound && !std::ranges::all_of(requests, is_handle_number)) return false;
  sound = call.items;
  return std::ranges::all_of(trace.completions(call),
                             [&](const Completion& done) { return done.position < requests.size(); });
}

// What is wrong with a call, or null.
const char* flaw_in(const Trace& trace, const Call& call, ListId& sound_requests) {
  if (index(call.function) >= function_count || !has_name(call.outcome) || !has_name(call.error) ||
      !has_name(call.reduction)) {
    return "is of no known kind";
  }
  if (index(call.site) >= trace.sites.size() || index(call.text) >= trace.texts.size() ||
      std::max({index(call.items), index(call.results), index(call.usage), index(call.agreed),
                index(call.displacements), index(call.conflicts)}) >= trace.lists.size() ||
      !is_sound(trace, call.send) || !is_sound(trace, call.receive)) {
    return "refers to something that the trace does not hold";
  }
  if (!has_countable_size(trace, call.send) || !has_countable_size(trace, call.receive))
    return "has a size that does not fit in 64 bits";
  for (const Handle handle : {call.comm, call.handle, call.made, call.request}) {
    if (!is_handle_number(raw(handle))) return "has an impossible handle";
  }
  const Action action = semantics(call.function).action;
  if ((action == Action::start || action == Action::complete || action == Action::inspect) &&
      !has_sound_requests(trace, call, sound_requests)) {
    return "has an impossible list of requests";
  }
  if (action == Action::spawn && call.value >= std::ssize(trace.jobs))
    return "starts a job that the trace does not hold";
  return nullptr;
}

void check_type(const Datatype& type) {
  std::uint64_t period = 0;
  for (const SignatureRun& run : type.signature) {
    std::uint64_t bytes = 0;
    if (__builtin_mul_overflow(run.element_size.count, run.count, &bytes) ||
        __builtin_add_overflow(period, bytes, &period)) {
      throw InputError("a datatype's signature is impossibly long");
    }
  }
  if (period == 0 && !type.signature.empty() && type.size.count > 0)
    throw InputError("a datatype's signature has no bytes");
}

void check_tables(const Trace& trace) {
  if (trace.processes.empty()) throw InputError("the trace has no process");
  trace_limits::processes.check(trace.processes.size());
  trace_limits::threads.check(trace.threads.size());
  for (std::size_t type = 0; type < trace.types.size(); ++type) check_type(trace.types[as<TypeId>(type)]);
  for (const Process& process : trace.processes) {
    const Ending& ending = process.ending;
    const auto is_unknown = [&](const ThreadStack& taken) { return index(taken.stack) >= trace.sites.size(); };
    if (std::ranges::any_of(ending.stacks, is_unknown) || index(process.host) >= trace.texts.size() ||
        index(ending.fault) >= trace.sites.size() || !has_name(ending.fate) || ending.quiet > trace_limits::time ||
        ending.quiet < -trace_limits::time) {
      throw InputError("a process refers to something that the trace does not hold");
    }
  }
  for (const Gap& gap : trace.gaps) {
    if (gap.process != ProcessId::none && index(gap.process) >= trace.processes.size())
      throw InputError("a gap names no process of the trace");
  }
}

std::uint64_t calls_with_polls_folded(const Sequence& events) {
  std::uint64_t calls = 0;
  bool polling = false;
  for (Position position = 0; position < events.size(); ++position) {
    const bool failed = events.call(position).outcome == Outcome::empty;
    if (!failed || !polling) ++calls;
    polling = failed;
  }
  return calls;
}

// Adds the thread to the census, unless it has a flaw. Then it gives where the first chunk with one starts.
std::optional<Position> count_if_sound(Trace& trace, const Sequence& events) {
  Census census = trace.census;
  std::optional<Position> flawed;
  bool polls = false;
  ListId sound = ListId::none;
  events.visit_distinct([&](const Call& call, Position chunk_start) {
    if (!flawed && flaw_in(trace, call, sound) != nullptr) flawed = chunk_start;
    if (flawed) return;
    census.note(call);
    polls |= call.outcome == Outcome::empty;
  });
  if (flawed) return flawed;
  census.calls += polls ? calls_with_polls_folded(events) : events.size();
  trace.census = census;
  return std::nullopt;
}

void check_thread(Trace& trace, ThreadId thread) {
  const Sequence& events = trace[thread].events;
  const auto flawed = count_if_sound(trace, events);
  if (!flawed) return;
  // The flaw may be in a call that no event uses, and then the chunk's last event stands for it.
  const Position last = std::min(*flawed + chunk_capacity, events.size()) - 1;
  Position position = *flawed;
  ListId sound = ListId::none;
  while (position < last && flaw_in(trace, events.call(position), sound) == nullptr) ++position;
  const char* const flaw = flaw_in(trace, events.call(position), sound);
  const ProcessId process = trace[thread].process;
  trace.gaps.push_back(
      {process, fmt::format("call {} of rank {} {}, so the rest of its record is left out", format_count(position + 1),
                            trace.name_of(process), flaw != nullptr ? flaw : "is damaged")});
  trace.cut({thread, position});
  ensure(!count_if_sound(trace, events), "a thread is sound up to its first flaw");
}

// A trace with a gap never passes, so a record that breaks off must have one.
void explain_unknown_fates(Trace& trace) {
  std::vector<ProcessId> lost;
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    if (trace.processes[process].ending.fate == Fate::unknown) lost.push_back(as<ProcessId>(process));
  }
  if (!lost.empty() && trace.gaps.empty())
    trace.gaps.push_back({.cause = "the record of " + describe(trace, lost) + " is missing or cut short"});
}

}  // namespace

void validate(Trace& trace) {
  check_tables(trace);
  do {
    trace.census = {};
    for (std::size_t thread = 0; thread < trace.threads.size(); ++thread) check_thread(trace, as<ThreadId>(thread));
  } while (demote_unread_calls(trace));
  explain_unknown_fates(trace);
  trace.seal();
}

}  // namespace mpirewind
