// Each fields() lists a type's fields once, for both directions. `always` marks those that are written even when they
// have their default, and that a reader insists on.
#include "tools/report/report_json.hpp"

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "replay/diagnosis/kinds.hpp"
#include "replay/witnesses/json_input.hpp"
#include "tools/report/phrases.hpp"
#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace report_json {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::uint64_t schema = 1;

// A Writer sees a const value, and a Reader fills in a mutable one.
template <typename Value, typename Type>
concept Is = std::is_same_v<std::remove_const_t<Value>, Type>;

void fields(auto& io, Is<Frame> auto& frame) {
  io("function", frame.function);
  io("file", frame.file);
  io("line", frame.line);
  io("module", frame.module);
  io("offset", frame.offset);
}

void fields(auto& io, Is<EventRef> auto& event) {
  io.always("thread", event.thread);
  io.always("position", event.position);
}

void fields(auto& io, Is<Site> auto& site) {
  io.always("process", site.process);
  io("call", site.call);
  io.stack(site.stack);
  io("text", site.text);
  io("event", site.event);
  io("victim", site.victim);
  io("waits_for", site.waits_for);
  io("waits_for_any", site.waits_for_any);
}

void fields(auto& io, Is<Threshold> auto& threshold) {
  io.always("library", threshold.library);
  io.always("transport", threshold.transport);
  io.always("bytes", threshold.size);
  io("recorded_here", threshold.recorded_here);
}

void fields(auto& io, Is<Island> auto& island) {
  io.always("library", island.library);
  io.always("transport", island.transport);
  io.always("first_bytes", island.first);
  io.always("last_bytes", island.last);
}

void fields(auto& io, Is<FailingCycle> auto& failing) {
  io.always("library", failing.library);
  io.always("cycle", failing.cycle);
  io.always("cause", failing.cause);
}

void fields(auto& io, Is<Growth> auto& growth) {
  io.always("resource", growth.resource);
  io.always("by_cycle", growth.by_cycle);
  io("ceiling", growth.ceiling);
  io("in_bytes", growth.in_bytes);
}

void fields(auto& io, Is<StopPoint> auto& stop) {
  io.always("call", stop.call);
  io("needs_witness", stop.needs_witness);
  io("trace", stop.trace);
}

void fields(auto& io, Is<Finding> auto& finding) {
  io.always("kind", finding.kind);
  io.always("severity", finding.severity);
  io.always("evidence", finding.evidence);
  io.always("blame", finding.blame);
  io.always("summary", finding.summary);
  io("basis", finding.basis);
  io.always("culprits", finding.culprits);
  io.always("sites", finding.sites);
  io("notes", finding.notes);
  io("advice", finding.advice);
  io("thresholds", finding.thresholds);
  io("islands", finding.islands);
  io("threshold_bytes", finding.threshold);
  io("first_failing_ranks", finding.first_failing_ranks);
  io("first_failing_size", finding.first_failing_size);
  io("growth", finding.growth);
  io("failing_cycles", finding.failing_cycles);
  io("first_failing_cycle", finding.first_failing_cycle);
  io("fault", finding.fault);
  io("dependency", finding.dependency);
  io("may_follow_arguments", finding.may_follow_arguments);
  io("story", finding.story);
  io("recording", finding.recording);
  io("witness", finding.witness);
  io("witness_text", finding.witness_text);
  io("route_rank", finding.route_rank);
  io("stop", finding.stop);
  if (const std::string command = phrase_rerun(finding); !command.empty()) io.derived("rerun", command);
}

void fields(auto& io, Is<TraceSummary> auto& trace) {
  io.always("processes", trace.processes);
  io.always("calls", trace.calls);
  io.always("unsupported", trace.unsupported);
  io("library", trace.library);
  io("unfinished", trace.unfinished);
}

void fields(auto& io, Is<InjectedFault> auto& fault) {
  io.always("spec", fault.spec);
  io.derived("fired", fault.fired.has_value());
  io("fired_at_ns", fault.fired);
}

void fields(auto& io, Is<ReplaySummary> auto& replay) {
  io.derived("simulated_seconds", std::chrono::duration<double>(replay.simulated).count());
  io.always("simulated_ns", replay.simulated);
  io.always("digest", replay.digest);
  io("library", replay.library);
  io("fabric", replay.fabric);
  io("recorded_ns", replay.recorded);
  io("faults", replay.faults);
  io("course", replay.course);
  io("late_by_ns", replay.late_by);
}

void fields(auto& io, Is<FaultRuns::Count> auto& count) {
  io.always("course", count.course);
  io.always("runs", count.runs);
}

void fields(auto& io, Is<FaultRuns> auto& runs) {
  io.always("library", runs.library);
  io.always("courses", runs.courses);
  io("late_by_ns", runs.late_by);
  io("without_faults_ns", runs.without_faults);
  io("never_fired", runs.never_fired);
}

void fields(auto& io, Is<SearchSummary> auto& search) {
  io.always("schedules", search.schedules);
  io.always("complete", search.complete);
  io("steps", search.steps);
  io("leads", search.leads);
  io("reruns", search.reruns);
  io("refuted", search.refuted);
  io("sites", search.sites);
  io("untried", search.untried);
  io("fault_runs", search.fault_runs);
  io("coverage", search.coverage);
  io.always("shard", search.shard);
  io.always("shards", search.shards);
  io("task", search.task);
}

void fields(auto& io, Is<SuppressionUse> auto& use) {
  io.always("place", use.place);
  io.always("entry", use.entry);
  io.always("hits", use.hits);
}

void fields(auto& io, Is<TimeShare> auto& share) {
  io("ns", share.all);
  io("most_by", share.most_by);
  io("most_ns", share.most);
}

void fields(auto& io, Is<TimeRow> auto& row) {
  io.always("call", row.call);
  io("place", row.place);
  io.always("calls", row.calls);
  io.always("bytes", row.bytes);
  io.always("inside_ns", row.inside);
  io("waited_for", row.waited_for);
  io("path_before", row.path_before);
  io("path_inside", row.path_inside);
}

void fields(auto& io, Is<TimeChange> auto& change) {
  io.always("call", change.call);
  io("place", change.place);
  io.always("from_ns", change.from);
  io.always("to_ns", change.to);
}

void fields(auto& io, Is<TimeComparison> auto& baseline) {
  io.always("file", baseline.file);
  io.always("changes", baseline.changes);
}

void fields(auto& io, Is<Report> auto& report) {
  io.derived("schema", schema);
  io.derived("verdict", verdict_of(report));
  io.always("trace", report.trace);
  io("replay", report.replay);
  io("search", report.search);
  io.always("findings", report.findings);
  io("doubts", report.doubts);
  io("notes", report.notes);
  io("suppressions", report.suppressions);
  io("simulated_time", report.simulated_time);
  io("recorded_time", report.recorded_time);
  io("baseline", report.baseline);
}

template <typename Value>
concept Optional = std::is_same_v<Value, std::optional<typename Value::value_type>>;
template <typename Value>
concept Vector = std::is_same_v<Value, std::vector<typename Value::value_type>>;

// Thousands of sites share a few stacks, so a site holds only its number in the report's table of them.
struct StackTable {
  std::map<Stack, std::size_t> numbers;
  std::vector<Stack> stacks;
};

struct Writer {
  StackTable& table;
  Json object = Json::object();

  template <typename Value>
  Json encode(const Value& value) {
    if constexpr (ReportWord<Value>) {
      return name_of(value);
    } else if constexpr (Is<Value, std::string>) {
      return valid_utf8(value);
    } else if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
      return value;
    } else if constexpr (Is<Value, Bytes>) {
      return value.count;
    } else if constexpr (Is<Value, Duration>) {
      return value.count();
    } else if constexpr (Optional<Value>) {
      return encode(*value);
    } else if constexpr (Vector<Value>) {
      Json array = Json::array();
      for (const auto& item : value) array.push_back(encode(item));
      return array;
    } else {
      Writer inner{table};
      fields(inner, value);
      return std::move(inner.object);
    }
  }

  void always(const char* key, const auto& value) { object[key] = encode(value); }
  void derived(const char* key, const auto& value) { always(key, value); }

  template <typename Value>
  void operator()(const char* key, const Value& value) {
    if constexpr (Optional<Value>) {
      if (value) always(key, value);
    } else if constexpr (Vector<Value>) {
      if (!value.empty()) always(key, value);
    } else if (value != Value{}) {
      always(key, value);
    }
  }

  void stack(const Stack& stack) {
    const Frame* const frame = shown_frame(stack);
    if (frame == nullptr) return;
    (*this)("file", frame->file);
    (*this)("line", frame->line);
    (*this)("function", frame->function);
    const auto [entry, is_new] = table.numbers.try_emplace(stack, table.stacks.size());
    if (is_new) table.stacks.push_back(stack);
    always("stack", entry->second);
  }
};

struct Reader {
  const std::vector<Stack>& stacks;
  const InputJson& object;

  template <typename Value>
  void decode(const InputJson& json, Value& value) const {
    if constexpr (ReportWord<Value>) {
      const auto found = find_named<Value>(json.get<std::string>());
      if (!found) throw InputError("unknown value " + in_quotes(json.get<std::string>()));
      value = *found;
    } else if constexpr (Is<Value, bool> || Is<Value, std::string>) {
      json.get_to(value);
    } else if constexpr (std::is_integral_v<Value>) {
      value = whole_number_in<Value>(json);
    } else if constexpr (std::is_enum_v<Value>) {
      value = as<Value>(whole_number_in<std::underlying_type_t<Value>>(json));
    } else if constexpr (Is<Value, Bytes>) {
      decode(json, value.count);
    } else if constexpr (Is<Value, Duration>) {
      value = Duration(whole_number_in<Duration::rep>(json));
    } else if constexpr (Optional<Value>) {
      decode(json, value.emplace());
    } else if constexpr (Vector<Value>) {
      for (const InputJson& item : json.get_ref<const InputJson::array_t&>()) decode(item, value.emplace_back());
    } else {
      Reader inner{stacks, json};
      fields(inner, value);
    }
  }

  void operator()(const char* key, auto& value) const {
    const auto entry = object.find(key);
    try {
      if (entry != object.end()) decode(*entry, value);
    } catch (const InputJson::exception&) {
      throw InputError(fmt::format("{}: the value has the wrong type", key));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", key, error.what()));
    }
  }

  void always(const char* key, auto& value) const {
    if (!object.contains(key)) throw InputError(fmt::format("'{}' is missing", key));
    (*this)(key, value);
  }

  void derived(const char* /*key*/, const auto& /*value*/) const {}

  void stack(Stack& stack) const {
    std::optional<std::size_t> number;
    (*this)("stack", number);
    if (!number) return;
    if (*number >= stacks.size()) throw InputError(fmt::format("there is no stack {}", *number));
    stack = stacks[*number];
  }
};

Report read(const InputJson& json) {
  std::vector<Stack> stacks;
  const Reader reader{stacks, json};
  std::uint64_t written_as = 0;
  reader.always("schema", written_as);
  if (written_as != schema) throw InputError(fmt::format("this release reads schema {}, not {}", schema, written_as));
  reader("stacks", stacks);
  Report report;
  fields(reader, report);
  return report;
}

}  // namespace
}  // namespace report_json

std::string to_json(const Report& report) {
  report_json::StackTable table;
  report_json::Writer writer{table};
  report_json::fields(writer, report);
  writer("stacks", table.stacks);
  return writer.object.dump(2) + '\n';
}

Report report_from_json(std::string_view text, std::string_view origin) {
  try {
    return report_json::read(InputJson::parse(text));
  } catch (const InputJson::exception& error) {
    throw InputError(fmt::format("{}: not a whole JSON report: {}", origin, complaint_of(error)));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: not a report that mpirewind can read: {}", origin, error.what()));
  }
}

}  // namespace mpirewind
