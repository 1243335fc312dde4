#include "replay/analysis/arguments/spawn_entries.hpp"

#include <fmt/format.h>

#include "replay/analysis/arguments/first_calls.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Pointers and text read as an int are nearly always larger, and one command's processes nearly never.
constexpr std::int64_t plausible_processes_max = 1 << 16;
constexpr std::size_t entries_listed_max = 6;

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

Finding finding_at(const Trace& trace, EventRef event) {
  const Site site = site_at(trace, event);
  return {.kind = Kind::invalid_argument, .severity = Severity::warning, .culprits = {site.process}, .sites = {site}};
}

Finding describe_entries(const Trace& trace, EventRef event, const Call& call) {
  const List& counts = trace.lists[call.items];
  const std::vector<std::string_view> commands = split(trace.texts[call.text], '\n');
  const bool invalid = std::ranges::any_of(counts, is_invalid_count);
  Finding finding = finding_at(trace, event);
  if (invalid) finding.severity = Severity::error;
  finding.summary = fmt::format("{} passes an {} process count to {}", who(trace, event),
                                invalid ? "invalid" : "implausible", finding.sites.front().call);
  finding.basis = call.outcome == Outcome::rejected     ? "the library refused the call with " + describe(call.error)
                  : call.outcome == Outcome::unfinished ? "the call never returned"
                                                        : "the call returned all the same";
  finding.notes.push_back(fmt::format("it passes {}, and asks for {}", format_count(counts.size(), "command"),
                                      format_count(codes_written(counts), "error code")));
  std::optional<std::size_t> first_bad;
  for (std::size_t entry = 0; entry < counts.size() && finding.notes.size() <= entries_listed_max; ++entry) {
    if (!is_invalid_count(counts[entry]) && !is_implausible_count(counts[entry])) continue;
    first_bad = first_bad.value_or(entry);
    finding.notes.push_back(fmt::format(
        "entry {} of {}{} is {}, which is {}", entry + 1, counts.size(),
        entry < commands.size() && !commands[entry].empty() ? ", for " + in_quotes(commands[entry]) + "," : "",
        counts[entry], is_invalid_count(counts[entry]) ? "invalid" : "implausible"));
  }
  finding.advice.push_back(
      first_bad > 0
          ? fmt::format("see whether the array of process counts has {} entries: it looks as if it ends after {}",
                        counts.size(), *first_bad)
          : "see where the process count comes from");
  return finding;
}

Finding describe_codes(const Trace& trace, EventRef event, const Call& call) {
  const std::uint64_t codes = codes_written(trace.lists[call.items]);
  Finding finding = finding_at(trace, event);
  finding.summary = fmt::format("{} of {} writes {} into a heap block with room for {} at most",
                                finding.sites.front().call, who(trace, event), format_count(codes, "error code"),
                                format_count(static_cast<std::uint64_t>(call.receive.count)));
  finding.basis = "the allocator gave the block's size when the call was made";
  finding.notes.emplace_back(
      "there is one code for each process, not for each command, and the overrun can crash a later malloc or free");
  finding.advice.push_back(
      fmt::format("allocate {} ints for the error codes, or pass MPI_ERRCODES_IGNORE", format_count(codes)));
  return finding;
}

}  // namespace

std::vector<Finding> describe_spawn_entries(const Trace& trace) {
  std::vector<Finding> findings;
  if (!trace.census.functions[index(Function::Comm_spawn)] &&
      !trace.census.functions[index(Function::Comm_spawn_multiple)])
    return findings;
  const auto add_all = [&](auto test, auto describe_call) {
    std::set<std::string> lines;
    const auto spawns_so = [&](ThreadId /*thread*/, const Call& call) {
      return semantics(call.function).action == Action::spawn && test(trace, call);
    };
    for (const EventRef event : first_calls_where(trace, spawns_so)) {
      if (lines.insert(call_at(trace, event)).second)
        findings.push_back(describe_call(trace, event, trace[event].call));
    }
  };
  add_all(has_bad_entry, describe_entries);
  add_all(overruns_codes, describe_codes);
  return findings;
}

}  // namespace mpirewind
