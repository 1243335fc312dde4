#include "tests/traces/trace_contents.hpp"

#include <sstream>

#include "traces/describe.hpp"

namespace mpirewind {
namespace {

class Facts {
 public:
  explicit Facts(const Trace& trace) : trace_(&trace) {}

  template <typename... Values>
  std::string line(const Values&... values) {
    out_.str("");
    all(values...);
    return out_.str();
  }

 private:
  template <typename... Values>
  void all(const Values&... values) {
    out_ << '(';
    ((put(values), out_ << ' '), ...);
    out_ << ')';
  }

  template <typename Value>
  void put(const Value& value) {
    if constexpr (std::is_enum_v<Value>) {
      out_ << static_cast<std::int64_t>(value);
    } else {
      out_ << value;
    }
  }
  template <typename Value>
  void put(const std::vector<Value>& values) {
    for (const Value& value : values) all(value);
  }
  void put(Duration time) { out_ << time.count(); }
  void put(Bytes size) { out_ << size.count; }
  void put(ListId list) { all(trace_->lists[list]); }
  void put(TextId text) { all(trace_->texts[text]); }
  void put(SiteId site) { all(trace_->sites[site]); }
  void put(const Frame& frame) { all(frame.module, frame.offset, frame.function, frame.file, frame.line); }
  void put(const SignatureRun& run) { all(run.element, run.element_size, run.count); }
  void put(TypeId id) {
    const Datatype& type = trace_->types[id];
    all(type.name, type.size, type.lower_bound, type.extent, type.true_lower_bound, type.true_extent, type.signature,
        type.layout);
  }
  void put(const Side& side) {
    all(side.count, side.peer, side.tag, side.type, side.counts, side.peers);
    for (const std::int64_t type : trace_->lists[side.types]) put(as<TypeId>(type));
  }
  void put(const Call& call) {
    all(name_of(call.function), call.outcome, call.error, call.reduction, call.status_ignored, call.in_place,
        call.uncommitted, call.site, call.comm, call.handle, call.made, call.request, call.root, call.items,
        call.results, call.text, call.usage, call.value, call.send, call.receive, call.status.source, call.status.tag,
        call.status.size, call.agreed, call.assertions.bits, call.base, call.empty_group, call.large_counts,
        call.displacement, call.displacements, call.conflicts);
  }

  const Trace* trace_;
  std::ostringstream out_;
};

}  // namespace

std::vector<std::string> contents_of(const Trace& trace) {
  Facts facts(trace);
  const Census& census = trace.census;
  std::vector lines{facts.line(trace.library, trace.launcher_status.has_value(), trace.launcher_status.value_or(0),
                               trace.blind_spots),
                    facts.line(census.calls, census.functions, census.wildcards, census.unusual_outcomes)};
  for (const auto& [name, value] : trace.settings) lines.push_back(facts.line(name, value));
  for (const auto& [fault, struck] : trace.injections) lines.push_back(facts.line(fault, struck));
  for (const SourceFile& file : trace.sources) {
    lines.push_back(facts.line(file.path));
    for (const SourceLoop& loop : file.loops) lines.push_back(facts.line(loop.first, loop.last, loop.count));
    for (const LineRange& fill : file.cache_fills) lines.push_back(facts.line(fill.first, fill.last));
    for (const auto& [range, origin] : file.facts) lines.push_back(facts.line(range.first, range.last, origin));
  }
  for (const Gap& gap : trace.gaps) lines.push_back(facts.line(gap.process, gap.cause, gap.hole));
  for (const Job& job : trace.jobs) lines.push_back(facts.line(job.first, job.size, job.spawned));
  for (const Process& process : trace.processes) {
    const auto& [fate, code, fault, quiet, working, all_in_mpi, stacks, window_loop] = process.ending;
    lines.push_back(facts.line(process.job, process.rank, process.host, process.pid, fate, code, fault, quiet, working,
                               all_in_mpi, window_loop));
    for (const auto& [thread, stack] : stacks)
      lines.push_back(facts.line(thread.has_value(), thread.value_or(0), stack));
    for (const ThreadId thread : process.threads) {
      lines.push_back(facts.line(trace[thread].process, trace[thread].events.size()));
      for (Position at = 0; at < trace[thread].events.size(); ++at) {
        const auto [call, timing] = trace[thread].events.at(at);
        lines.push_back(facts.line(call, timing.start, timing.duration, timing.repeats, timing.worked));
      }
    }
  }
  return lines;
}

std::vector<std::string> calls_of(const Trace& trace, std::size_t thread) {
  std::vector<std::string> calls;
  const Sequence& events = trace.threads.at(thread).events;
  for (Position at = 0; at < events.size(); ++at) {
    const Call call = events.call(at);
    const Action action = semantics(call.function).action;
    if (action != Action::init && action != Action::finalize) calls.push_back(describe(trace, call));
  }
  return calls;
}

}  // namespace mpirewind
