#include "traces/trace.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

constexpr std::size_t completion_fields = 5;

// A search goes back and forth, so a trace stays unpacked if that takes 36 MB at the worst.
constexpr Position unpacked_events_max = 1 << 18;

bool ends_in_failed_poll(const Sequence& events) {
  return !events.empty() && events.call(events.size() - 1).outcome == Outcome::empty;
}

}  // namespace

void Census::note(const Call& call) {
  usage_samples |= call.usage != ListId::none;
  functions.set(index(call.function));
  wildcards |= call.receive.peer == Rank::any || call.receive.tag == Tag::any;
  unusual_outcomes |= call.outcome == Outcome::rejected || call.outcome == Outcome::unfinished;
}

JobId Trace::add_job(std::uint32_t size, bool spawned) {
  const auto job = as<JobId>(jobs.size());
  jobs.push_back({as<ProcessId>(processes.size()), size, spawned});
  for (std::uint32_t rank = 0; rank < size; ++rank) {
    processes.push_back({.job = job, .rank = as<Rank>(rank)});
    add_thread(as<ProcessId>(processes.size() - 1));
  }
  return job;
}

ThreadId Trace::add_thread(ProcessId process) {
  const auto thread = as<ThreadId>(threads.size());
  threads.push_back({.process = process});
  processes[index(process)].threads.push_back(thread);
  return thread;
}

void Trace::append(ThreadId thread, const Event& event) {
  Sequence& events = threads[index(thread)].events;
  const Call& call = event.call;
  if (call.outcome != Outcome::empty || !ends_in_failed_poll(events)) ++census.calls;
  census.note(call);
  events.append(event);
}

void Trace::seal() {
  Position events = 0;
  for (const Thread& thread : threads) events += thread.events.size();
  for (Thread& thread : threads) {
    thread.events.seal();
    if (events <= unpacked_events_max) thread.events.stay_unpacked();
  }
}

void Trace::cut(EventRef first_dropped) {
  Thread& thread = threads[index(first_dropped.thread)];
  thread.events.truncate(first_dropped.position);
  (*this)[thread.process].ending = {.fate = Fate::unknown};
}

ListId Trace::intern(std::span<const Completion> completions) {
  List flat;
  for (const auto& [position, status, cancelled] : completions) {
    flat.insert(flat.end(), {position, raw(status.source), raw(status.tag),
                             static_cast<std::int64_t>(status.size.count), cancelled ? 1 : 0});
  }
  return lists.intern(flat);
}

std::vector<Completion> Trace::completions(const Call& call) const {
  const List& flat = lists[call.results];
  std::vector<Completion> found;
  for (std::size_t at = 0; at + completion_fields <= flat.size(); at += completion_fields) {
    const Status status{as<Rank>(flat[at + 1]), as<Tag>(flat[at + 2]), {static_cast<std::uint64_t>(flat[at + 3])}};
    found.push_back({static_cast<std::uint32_t>(flat[at]), status, flat[at + 4] != 0});
  }
  return found;
}

std::uint32_t SourceFile::start_of(LineFact::Kind kind, std::uint32_t line) const {
  std::uint32_t start = 0;
  for (const LineFact& fact : facts) {
    if (fact.kind == kind && fact.lines.holds(line)) start = std::max(start, fact.lines.first);
  }
  return start;
}

const SourceFile* Trace::source_of(const Frame& frame) const {
  const auto found = std::ranges::find(sources, frame.file, &SourceFile::path);
  return found == sources.end() ? nullptr : &*found;
}

std::string Trace::name_of(ProcessId process) const {
  const Process& named = (*this)[process];
  const std::string rank = std::to_string(raw(named.rank));
  return named.job == JobId::first ? rank : std::to_string(raw(named.job)) + ":" + rank;
}

Interner<TypeId, Datatype> Trace::reserved_types() {
  Interner<TypeId, Datatype> reserved;
  reserved.intern({.name = "MPI_DATATYPE_NULL"});
  reserved.intern({.name = "an invalid datatype"});
  return reserved;
}

}  // namespace mpirewind
