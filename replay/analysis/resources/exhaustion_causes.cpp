// Explains the failures in a recording that come from a ceiling or from a known defect. What did happen is the recorded
// library's doing, whichever was named.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/arguments/flaws.hpp"
#include "replay/analysis/resources/paced_run.hpp"
#include "replay/analysis/resources/shortages.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/first_calls.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// Libraries, and the libraries on top of them, hold a little that the trace does not show.
constexpr double near_ceiling = 0.9;
// So many of one kind explain a refusal even where no ceiling is known.
constexpr std::int64_t plenty_held = 1000;
// A defect that takes many calls to strike may strike sooner in another release, but hardly before this.
constexpr std::uint64_t resembling_calls_min = 10;

// A launcher that cannot start the children often leaves their parent waiting.
bool has_failed(const Trace& trace, ThreadId thread, const Call& call) {
  if (call.outcome == Outcome::rejected) return !refuses_an_argument(call) && !was_made_to_fail(call);
  if (call.outcome != Outcome::unfinished) return false;
  const bool spawns = semantics(call.function).action == Action::spawn;
  return has_crashed(trace, trace[thread].process) ||
         (spawns && (trace.launcher_status.value_or(0) != 0 ||
                     trace[trace[thread].process].ending.quiet > std::chrono::seconds(1)));
}

std::optional<Ceiling> ceiling_near(const Demand& demand, const Call& call, const Forecast& forecast) {
  for (const Ceiling& ceiling : ceilings_of(std::span(forecast.libraries()).first(1))) {
    const Supply& supply = ceiling.supply();
    if (scope_of(ceiling.resource) != demand.holder.scope) continue;
    const bool takes_some = demand.holder.scope != Scope::process || supply.use(acquired_by(call)) > supply.base;
    const double share = static_cast<double>(supply.use(demand.held)) / static_cast<double>(ceiling.limit());
    if (takes_some && share >= near_ceiling && (demand.holder.scope != Scope::process || share * near_ceiling <= 1))
      return ceiling;
  }
  return std::nullopt;
}

// The library as it turned out to be, if the refused call met a ceiling that its model lacks.
std::optional<Resource> ceiling_shown(const Demand& demand, const Call& call, Library& library) {
  const Holdings taken = acquired_by(call);
  for (std::size_t resource = 0; resource <= index(Resource::ports); ++resource) {
    Supply& supply = library.resources[as<Resource>(resource)];
    if (call.outcome != Outcome::rejected || supply.use(taken) == 0 || supply.use(demand.held) < plenty_held) continue;
    supply.ceiling = supply.use(demand.held) - 1;
    return as<Resource>(resource);
  }
  return std::nullopt;
}

std::optional<Diagnosis> explain_shortage(const Forecast& forecast, const Setup& setup) {
  const Program& program = forecast.program();
  Library shown = forecast.library();
  std::vector<Shortage> shortages;
  for (const Demand& demand : forecast.failed_demands()) {
    const Call call = program.call(demand.event);
    const auto is_same = [&](const Shortage& shortage) { return shortage.demand.holder == demand.holder; };
    if (!has_failed(program.trace(), demand.event.thread, call) || std::ranges::any_of(shortages, is_same)) continue;
    std::optional<Ceiling> ceiling = ceiling_near(demand, call, forecast);
    if (const auto resource = ceiling ? std::nullopt : ceiling_shown(demand, call, shown))
      ceiling = {&shown, *resource};
    if (ceiling && (shortages.empty() || shortages.front().ceiling == *ceiling))
      shortages.push_back({*ceiling, demand});
  }
  if (shortages.empty()) return std::nullopt;
  const Ceiling& ceiling = shortages.front().ceiling;
  const Demand& demand = shortages.front().demand;
  Diagnosis exhaustion = exhaustion_of(program, setup.placement, shortages);
  if (ceiling.library == &shown) cause_as<Exhaustion>(exhaustion)->limit.source = Limit::Source::this_run;
  exhaustion.fail_in_cycle(program.cycle_of(demand.event));
  if (exhaustion.cycle) exhaustion.usage = forecast.use_by_cycle(shortages.front());
  return exhaustion;
}

std::uint64_t calls_named_by(const Trace& trace, ProcessId process, const Trigger& trigger) {
  return calls_where(trace, process, [&](const Call& call) { return trigger.names(call.function); }).size();
}

// Silent harm can show at any time, and a fatal defect inside MPI. One that builds up over many calls damages the
// library's memory, so it shows in the last call that is safe, in the next, or as late as MPI_Finalize.
bool fits_crash(const Trace& trace, const DefectWatch& watch, const KnownDefect& defect, ProcessId crashed) {
  const std::optional<EventRef> fatal = fatal_call(trace, crashed);
  if (defect.trigger.after > 0) return fatal && calls_named_by(trace, crashed, defect.trigger) >= defect.trigger.after;
  return std::ranges::any_of(watch.encounters_of(&defect), [&](const Encounter& one) {
    if (trace[one.event.thread].process != crashed) return false;
    return defect.fatal ? fatal == one.event : trace[crashed].ending.fate == Fate::signalled;
  });
}

// Blames the library if one of its known defects fits.
void blame_crash(Diagnosis& crash, const Library& library) {
  const Trace& trace = crash.trace();
  DefectWatch watch(trace, {&library, 1}, Placement::recorded(trace));
  if (!watch.is_needed()) return;
  AsRecorded strategy;
  run({crash.program, strategy, LibraryBehaviour::buffers_all(), {&watch}});
  const ProcessId crashed = crash.calls.front().process;
  for (const Encounter& suspected : watch.defects()) {
    const KnownDefect* defect = suspected.defect;
    const bool fits = fits_crash(trace, watch, *defect, crashed);
    if (fits && !library.stands_in) return blame_defect(crash, library, *defect);
    const bool resembles = defect->trigger.after > 0 && fatal_call(trace, crashed) &&
                           calls_named_by(trace, crashed, defect->trigger) >= resembling_calls_min;
    if (fits || resembles) crash.remarks.emplace_back(KnownDefectMet{library.title, *defect, false});
  }
}

// Says in which cycle it lies, and whether those before it were balanced.
void place_crash(Diagnosis& crash, const Forecast& forecast) {
  const EventRef event = crash.calls.front().event;
  const auto cycle = forecast.program().cycle_of(event);
  if (forecast.cycles() == nullptr || cycle == 1U) return;
  crash.cycle = cycle;
  if (crash.blame == Blame::library) crash.first_failing_cycle = cycle;
  const auto is_before = [&](const Loop& loop) {
    return loop.thread() == event.thread && loop.end() <= event.position;
  };
  if (is_balanced(forecast) && (cycle || std::ranges::any_of(forecast.cycles()->loops, is_before)))
    crash.remarks.emplace_back(BalancedCycles{cycle ? *cycle - 1 : forecast.cycles()->count()});
}

}  // namespace

void diagnose_failed_acquisitions(AnalysisInput& input, Assessment& assessment) {
  const Trace& trace = input.trace();
  const auto failed = [&](ThreadId thread, const Call& call) {
    return is_refused_buffered_send(call) || (acquires(call) && has_failed(trace, thread, call));
  };
  if (input.purpose == Purpose::what_if || !trace.census.unusual_outcomes || first_calls_where(trace, failed).empty())
    return;
  if (auto shortage = explain_shortage(input.recorded_forecast(), input.setup)) assessment.add(*std::move(shortage));
  if (!uses_attached_buffer(input.trace())) return;
  const AttachedBuffers buffers = run_paced(input.program, input.setup, input.setup.recorded, Pace::late_receivers);
  if (buffers.refusals().empty()) return;
  Diagnosis overflow = overflow_of(input.program, input.setup, buffers.refusals());
  const auto was_handled = [&](const BufferUse& use) { return survived_refusal(input.trace(), use.send); };
  if (std::ranges::all_of(buffers.refusals(), was_handled)) overflow.severity = Severity::warning;
  assessment.add(std::move(overflow));
}

void explain_crashes(AnalysisInput& input, Assessment& assessment) {
  for (Diagnosis& crash : assessment.diagnoses) {
    if (crash.kind != Kind::crash || crash.blame != Blame::unknown || !exists(crash.calls.front().event)) continue;
    blame_crash(crash, input.setup.recorded);
    const Semantics& meaning = semantics(crash.program.call(crash.calls.front().event).function);
    if (connects_jobs(input.trace()) || meaning.makes != Object::none || meaning.frees != Object::none)
      place_crash(crash, input.recorded_forecast());
  }
}

}  // namespace mpirewind
