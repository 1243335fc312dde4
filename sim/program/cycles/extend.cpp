#include "sim/program/cycles/extend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>

#include "sim/program/cycles/handles.hpp"
#include "sim/program/cycles/lifetimes.hpp"
#include "sim/program/cycles/splice.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/error.hpp"
#include "traces/limits.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// Beyond this a replay takes hours, and `check` forecasts the same at once.
constexpr double extended_calls_max = 2e9;
constexpr std::size_t windows_tried_max = 3;

// The ways in which a run can go wrong. The longer one may show only those that the recording does.
using Flaws = std::bitset<32>;

Flaws flaws_of(const Trace& trace) {
  Flaws flaws;
  std::size_t next = 0;
  const Program program(trace);
  for (const bool buffered : {true, false}) {
    AsRecorded as_recorded;
    const RunOutcome outcome =
        run({program, as_recorded, buffered ? LibraryBehaviour::buffers_all() : LibraryBehaviour::strictest()});
    const Machine& machine = outcome.machine;
    bool left_over = false;
    for (std::size_t process = 0; process < trace.processes.size(); ++process) {
      left_over |= !machine.unexpected_at(as<ProcessId>(process)).empty();
    }
    for (const bool flaw : {!machine.finished(), as_recorded.first_forced().has_value(), left_over,
                            machine.first_blind_call().has_value(), machine.first_unmatched_call().has_value(),
                            !machine.mismatches().empty(), !machine.violations().empty()}) {
      flaws[next++] = flaw;
    }
  }
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    for (const Lifetime& lifetime : lifetimes_of(trace, as<ProcessId>(process))) {
      if (!lifetime.is_released()) flaws.set(next + index(lifetime.object));
    }
  }
  return flaws;
}

std::vector<Splice> splices_for(const Cycles& cycles, std::uint64_t count) {
  const std::size_t recorded = cycles.count();
  if (count < recorded) {
    return {{.window = {count - 1, recorded - 1}, .drops = true}, {.window = {count, recorded}, .drops = true}};
  }
  std::vector<Splice> splices;
  const auto add = [&](Window window) {
    if (std::ranges::find(splices, window, &Splice::window) == splices.end())
      splices.push_back({window, count - recorded});
  };
  for (std::size_t back = 0; back < windows_tried_max && back <= cycles.steady.first; ++back) {
    add({cycles.steady.first - back, cycles.steady.end - back});
  }
  const std::size_t middle = recorded / 2;
  add({middle, middle + 1});
  add({middle - 1, middle + 1});
  return splices;
}

// Ends at the same place in the window as the whole would.
Splice trial_of(Splice splice) {
  splice.copies =
      std::min<std::uint64_t>(splice.copies, splice.copies % splice.window.size() + 2 * splice.window.size());
  return splice;
}

void check_size(const Trace& trace, const Trace& trial, const Splice& splice, std::uint64_t count) {
  if (splice.copies == 0) return;
  const double factor = static_cast<double>(splice.copies) / static_cast<double>(trial_of(splice).copies);
  const auto grown = [&](std::size_t before, std::size_t after) {
    return static_cast<double>(before) + (static_cast<double>(after) - static_cast<double>(before)) * factor;
  };
  const bool too_many_processes = grown(trace.processes.size(), trial.processes.size()) > trace_limits::processes.most;
  if (too_many_processes || grown(trace.census.calls, trial.census.calls) > extended_calls_max) {
    throw InputError(fmt::format("--cycles: {} cycles are too many {} to replay; `check --cycles` forecasts them",
                                 format_count(count), too_many_processes ? "processes" : "calls"));
  }
}

}  // namespace

ExtendedTrace extend_cycles(const Trace& trace, std::uint64_t count) {
  if (count == 0) throw InputError("--cycles: expected at least 1");
  const std::vector<Cycles> readings = find_cycles(trace);
  if (readings.empty()) throw InputError(no_repeating_part);
  const Flaws allowed = flaws_of(trace);
  for (const Cycles& cycles : readings) {
    for (const Splice& splice : splices_for(cycles, count)) {
      const ExtendedTrace trial = splice_cycles(trace, cycles, trial_of(splice));
      if ((flaws_of(trial.trace) & ~allowed).any()) continue;
      check_size(trace, trial.trace, splice, count);
      return splice_cycles(trace, cycles, splice);
    }
  }
  throw InputError(
      fmt::format("--cycles: the {} of the trace cannot be carried on to {}, since their calls would no "
                  "longer match; record more cycles, or ones that are more alike",
                  format_count(readings.front().count(), "cycle"), format_count(count)));
}

}  // namespace mpirewind
