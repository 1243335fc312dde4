// The arrays of MPI_Comm_spawn_multiple. No recorder can see how long an array is, so one that is too short shows only
// by the junk that lies behind it, and junk that looks valid is at most a warning.
#include <algorithm>
#include <cstdint>
#include <set>
#include <string>

#include "replay/analysis/analyses.hpp"
#include "traces/census.hpp"
#include "traces/first_calls.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

// Pointers and text read as an int are nearly always larger, and one command's processes nearly never.
constexpr std::int64_t plausible_processes_max = 1 << 16;

bool is_invalid_count(std::int64_t count) { return count < 0; }
bool is_implausible_count(std::int64_t count) { return count == 0 || count > plausible_processes_max; }

// The call writes one error code for each process that it is asked for (MPI 3.1, section 10.3.2).
std::uint64_t codes_written(const List& counts) {
  std::uint64_t codes = 0;
  for (const std::int64_t count : counts)
    codes += static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 0, INT32_MAX));
  return codes;
}

bool has_bad_entry(const Trace& trace, const Call& call) {
  const List& counts = trace.lists[call.items];
  // What did start was meant to.
  const bool doubtful = call.outcome != Outcome::returned && std::ranges::any_of(counts, is_implausible_count);
  return doubtful || std::ranges::any_of(counts, is_invalid_count);
}

bool overruns_codes(const Trace& trace, const Call& call) {
  return call.receive.count > 0 &&
         static_cast<std::uint64_t>(call.receive.count) < codes_written(trace.lists[call.items]);
}

Diagnosis bad_entries(const Program& program, const List& counts) {
  BadSpawnCounts cause{.error_codes = codes_written(counts)};
  for (std::size_t entry = 0; entry < counts.size(); ++entry) {
    if (is_invalid_count(counts[entry]) || is_implausible_count(counts[entry])) cause.entries.push_back(entry);
  }
  return {.program = program,
          .kind = Kind::invalid_argument,
          .severity = std::ranges::any_of(counts, is_invalid_count) ? Severity::error : Severity::warning,
          .cause = cause};
}

Diagnosis overrun_codes(const Program& program, const List& counts) {
  return {.program = program,
          .kind = Kind::invalid_argument,
          .severity = Severity::warning,
          .cause = ErrorCodesOverrun{codes_written(counts)}};
}

}  // namespace

void diagnose_spawn_entries(AnalysisInput& input, Assessment& assessment) {
  const Trace& trace = input.trace();
  if (!calls_any(trace, [](const Semantics& meaning) { return meaning.action == Action::spawn; })) return;
  const auto add_each = [&](auto test, auto diagnose) {
    std::set<std::string> lines;
    const auto spawns_so = [&](ThreadId /*thread*/, const Call& call) {
      return semantics(call.function).action == Action::spawn && test(trace, call);
    };
    for (const EventRef event : first_calls_where(trace, spawns_so)) {
      if (!lines.insert(place_key(trace, event)).second) continue;
      assessment.add(diagnose(input.program, trace.lists[trace.call(event).items]));
      assessment.diagnoses.back().add_culprit(event);
    }
  };
  add_each(has_bad_entry, bad_entries);
  add_each(overruns_codes, overrun_codes);
}

}  // namespace mpirewind
