// What processes acquired and never released, a leak for each line that acquires: how grave it is, and where it leads.
#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/resources/shortages.hpp"
#include "sim/program/final_objects.hpp"
#include "traces/census.hpp"
#include "traces/last_calls.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

// In how many cycles a leak must grow to be an error.
constexpr std::size_t error_cycles_min = 10;
// A run that was cut short might have released it all later, or have been setting up. No set-up is this long.
constexpr std::size_t unfinished_error_cycles_min = 1000;
// Ranks leak alike, so the loops of those with the largest leaks stand for all.
constexpr std::size_t processes_examined_max = 4;

// What one process is left with.
struct Unreleased {
  ProcessId process = ProcessId::none;
  std::vector<EventRef> made;
};

struct Leak {
  Holding holding = Holding::communicator;
  std::vector<Unreleased> by_process;
};

// How a leak grew in a loop that carries its thread's work to the end.
struct LeakGrowth {
  const Unreleased* unreleased = nullptr;
  LeakedObjects::InCycles counts;
  std::vector<std::uint64_t> by_cycle;  // what it had kept by the end of each
};

std::vector<HeldResource> left_over(const Trace& trace, ProcessId process) {
  ResourceUsage usage;
  for_each_lasting_call(trace, process, [&](EventRef event, const Call& call) { usage.follow(trace, event, call); });
  std::vector<HeldResource> left;
  for (const HeldResource& item : usage.items()) {
    // Other tools' formats declare communicators and types, and need not show their end.
    const bool unknowable = !trace.blind_spots.empty() && item.holding != Holding::request;
    const bool goes_with_its_comm =
        !left.empty() && left.back().made == item.made && item.holding == Holding::connection;
    if (!unknowable && !goes_with_its_comm) left.push_back(item);
  }
  return left;
}

std::vector<Leak> gather_leaks(const Trace& trace) {
  std::vector<Leak> leaks;
  std::map<std::tuple<Holding, Function, SiteId>, std::size_t> by_site;
  std::map<std::pair<Holding, std::string>, std::size_t> by_line;
  // The record of these may lack the call that released something.
  std::set<ProcessId> gapped;
  for (const Gap& gap : trace.gaps) gapped.insert(gap.process);
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const auto process = as<ProcessId>(number);
    if (gapped.contains(process)) continue;
    for (const HeldResource& item : left_over(trace, process)) {
      const Call& call = trace[item.made.thread].events.call(item.made.position);
      const auto [site, is_new] = by_site.try_emplace({item.holding, call.function, call.site});
      if (is_new)
        site->second = by_line.try_emplace({item.holding, place_key(trace, item.made)}, leaks.size()).first->second;
      if (site->second == leaks.size()) leaks.push_back({item.holding});
      std::vector<Unreleased>& by_process = leaks[site->second].by_process;
      if (by_process.empty() || by_process.back().process != process) by_process.push_back({process});
      by_process.back().made.push_back(item.made);
    }
  }
  return leaks;
}

// Spares reading the loops of a thread whose leak is from its first moments.
bool is_early(const Trace& trace, EventRef last_made) {
  constexpr Position closing_calls = 64;
  return trace[last_made.thread].events.size() > 8 * last_made.position + closing_calls;
}

// A loop that only posts requests, or that was over when the record ends, may have been about to be cleared up.
bool ran_until_the_end(const Trace& trace, const Loop& loop) {
  const Sequence& events = trace[loop.thread()].events;
  bool waits = false;
  for (Position position = loop.start(0); position < loop.start(1); ++position) {
    const Semantics& meaning = semantics(events.call(position).function);
    waits |= meaning.form == Form::blocking && (is_work(meaning) || meaning.action == Action::complete);
  }
  return waits && events.size() - loop.end() <= (loop.end() - loop.begin()) / loop.cycles() + 1;
}

std::optional<LeakGrowth> growth_of(const Program& program, const Unreleased& unreleased, std::size_t cycles_min) {
  const Trace& trace = program.trace();
  const bool finished = finalize_of(trace, unreleased.process).has_value();
  const std::size_t least = finished ? cycles_min : error_cycles_min;
  if (unreleased.made.size() < least || is_early(trace, unreleased.made.back())) return std::nullopt;
  const ThreadLoops& loops = program.loops(unreleased.made.back().thread);
  const auto number = loops.loop_at(unreleased.made[unreleased.made.size() / 2]);
  if (!number || !loops.carries_the_work(*number) || loops.tours_ranks(*number)) return std::nullopt;
  const Loop& loop = loops.loops()[*number];
  if (!finished && !ran_until_the_end(trace, loop)) return std::nullopt;
  LeakGrowth growth{
      &unreleased, {.cycles = loop.cycles(), .run_finished = finished}, std::vector<std::uint64_t>(loop.cycles())};
  std::size_t last = 0;
  std::size_t longest_pause = 0;
  for (const EventRef made : unreleased.made) {
    if (!loop.holds(made)) continue;
    const std::size_t cycle = loop.cycle_at(made.position);
    if (growth.counts.kept++ > 0) longest_pause = std::max(longest_pause, cycle - last);
    if (growth.by_cycle[last = cycle]++ == 0) ++growth.counts.growing;
    // A program that leaks has lost all but its newest handle.
    if (cycle + 1 < loop.cycles() && loops.is_kept_for_later(made)) return std::nullopt;
  }
  // The last cycle often does something of its own.
  const bool still_grows = loop.cycles() - 1 - last <= longest_pause;
  if (growth.counts.growing < least || !still_grows) return std::nullopt;
  growth.by_cycle.resize(std::min(loop.cycles(), charted_cycles_max));
  std::partial_sum(growth.by_cycle.begin(), growth.by_cycle.end(), growth.by_cycle.begin());
  return growth;
}

// It must grow in `cycles_min` cycles at least.
std::optional<LeakGrowth> longest_growth(const Program& program, const Leak& leak, std::size_t cycles_min) {
  std::vector<const Unreleased*> largest;
  largest.reserve(leak.by_process.size());
  for (const Unreleased& unreleased : leak.by_process) largest.push_back(&unreleased);
  std::ranges::stable_sort(largest, std::greater(), [](const Unreleased* one) { return one->made.size(); });
  largest.resize(std::min(largest.size(), processes_examined_max));
  std::optional<LeakGrowth> longest;
  for (const Unreleased* unreleased : largest) {
    std::optional<LeakGrowth> growth = growth_of(program, *unreleased, cycles_min);
    if (growth && (!longest || growth->counts.growing > longest->counts.growing)) longest = std::move(growth);
  }
  return longest;
}

void add_outlook(Diagnosis& leak, Holding holding, ProcessId process, AnalysisInput& input) {
  const Forecast& forecast = input.forecast();
  const auto concerns = [&](const Shortage& shortage) {
    return shortage.demand.holder == Holder{Scope::process, raw(process)} &&
           shortage.ceiling.supply().costs[holding] > 0;
  };
  add_failing_cycles(leak, forecast, concerns);
  for (const Shortage& shortage : forecast.shortages()) {
    const bool is_drawn = concerns(shortage) && shortage.ceiling.library == &forecast.library() &&
                          shortage.cycle == leak.first_failing_cycle;
    if (is_drawn && shortage.ceiling.supply().costs[holding] == 1) leak.usage->ceiling = shortage.ceiling.limit();
  }
  if (auto growth = measured_growth(forecast, input.setup, process)) leak.remarks.emplace_back(*std::move(growth));
}

void add_growth(Diagnosis& diagnosis, const Leak& leak, const LeakGrowth& growth, AnalysisInput& input) {
  const Unreleased& unreleased = *growth.unreleased;
  const bool finished = growth.counts.run_finished;
  const bool in_cycles = input.program.cycle_of(unreleased.made[unreleased.made.size() / 2]).has_value();
  cause_as<LeakedObjects>(diagnosis)->growth = growth.counts;
  diagnosis.usage = {leak.holding, growth.by_cycle};
  if (in_cycles) add_outlook(diagnosis, leak.holding, unreleased.process, input);
  const std::optional<std::uint64_t> asked = input.setup.what_if.cycles;
  const double stretch = in_cycles && asked && finished
                             ? static_cast<double>(*asked) / static_cast<double>(input.program.cycles()->count())
                             : 1;
  const std::size_t least = finished ? error_cycles_min : unfinished_error_cycles_min;
  // That libraries release a connection whose communicator is freed is measured, if not promised.
  if (leak.holding == Holding::connection ||
      static_cast<double>(growth.counts.growing) * stretch + 1e-6 < static_cast<double>(least))
    return;
  diagnosis.severity = Severity::error;
  if (growth.counts.growing < least) diagnosis.evidence = Evidence::predicted;
}

}  // namespace

void diagnose_leaks(AnalysisInput& input, Assessment& assessment) {
  const auto acquires_any = [](const Semantics& meaning) {
    return meaning.makes != Object::none || meaning.form == Form::immediate || meaning.form == Form::persistent;
  };
  if (!calls_any(input.trace(), acquires_any)) return;
  for (Leak& leak : gather_leaks(input.trace())) {
    const std::optional<LeakGrowth> growth = longest_growth(input.program, leak, input.setup.what_if.cycles ? 2 : 3);
    // A process that did not finish still needs its objects, and MPI_Finalize ends the last connections.
    std::erase_if(leak.by_process, [&](const Unreleased& unreleased) {
      return !growth && (!finalize_of(input.trace(), unreleased.process) || leak.holding == Holding::connection);
    });
    if (leak.by_process.empty()) continue;
    Diagnosis diagnosis{input.program, Kind::leak, Severity::warning};
    LeakedObjects cause{.holding = leak.holding, .each = leak.by_process.front().made.size()};
    for (const Unreleased& unreleased : leak.by_process) {
      diagnosis.add_culprit(unreleased.made.back());
      cause.total += unreleased.made.size();
      if (cause.each != unreleased.made.size()) cause.each.reset();
    }
    diagnosis.cause = cause;
    if (growth) add_growth(diagnosis, leak, *growth, input);
    assessment.add(std::move(diagnosis));
  }
}

}  // namespace mpirewind
