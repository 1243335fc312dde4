// Explains the failures in a recording that come from a ceiling or from a known defect. What did happen is the recorded
// library's doing, whichever was named.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/arguments/flaws.hpp"
#include "replay/analysis/resources/paced_run.hpp"
#include "replay/analysis/resources/shortages.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/last_calls.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

// Libraries, and the libraries on top of them, hold a little that the trace does not show.
constexpr double near_ceiling = 0.9;
// So many of one kind explain a refusal even where no ceiling is known.
constexpr std::int64_t plenty_held = 1000;
// A defect that takes many calls to strike may strike sooner in another release, but hardly before this.
constexpr std::uint64_t resembling_calls_min = 10;

bool is_refused_buffered_send(const Call& call) {
  const Semantics& meaning = semantics(call.function);
  return call.outcome == Outcome::rejected && call.error == ErrorClass::buffer && meaning.mode == SendMode::buffered;
}

// A launcher that cannot start the children often leaves their parent waiting.
bool has_failed(const Trace& trace, EventRef event, const Call& call) {
  if (call.outcome == Outcome::rejected) return !refuses_an_argument(call);
  if (call.outcome != Outcome::unfinished) return false;
  const bool spawns = semantics(call.function).action == Action::spawn;
  return has_crashed(trace, trace[event.thread].process) ||
         (spawns && (trace.launcher_status.value_or(0) != 0 ||
                     trace[trace[event.thread].process].ending.quiet > std::chrono::seconds(1)));
}

std::optional<Ceiling> ceiling_near(const Demand& demand, const Call& call, const Forecast& forecast) {
  for (const Ceiling& ceiling : ceilings_of(std::span(forecast.libraries()).first(1))) {
    const Supply& supply = ceiling.supply();
    if (scope_of(ceiling.resource) != demand.account.scope) continue;
    const bool takes_some = demand.account.scope != Scope::process || supply.use(acquired_by(call)) > supply.base;
    const double share = static_cast<double>(supply.use(demand.held)) / static_cast<double>(ceiling.limit());
    if (takes_some && share >= near_ceiling && (demand.account.scope != Scope::process || share * near_ceiling <= 1))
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
  std::vector<Breach> breaches;
  for (const Demand& demand : forecast.failed_demands()) {
    const Call call = program.call(demand.event);
    const auto is_same = [&](const Breach& breach) { return breach.demand.account == demand.account; };
    if (!has_failed(program.trace(), demand.event, call) || std::ranges::any_of(breaches, is_same)) continue;
    std::optional<Ceiling> ceiling = ceiling_near(demand, call, forecast);
    if (const auto resource = ceiling ? std::nullopt : ceiling_shown(demand, call, shown))
      ceiling = {&shown, *resource};
    if (ceiling && (breaches.empty() || breaches.front().ceiling == *ceiling)) breaches.push_back({*ceiling, demand});
  }
  if (breaches.empty()) return std::nullopt;
  const auto& [ceiling, demand] = breaches.front();
  Diagnosis exhaustion = exhaustion_of(program, setup.placement, breaches);
  if (ceiling.library == &shown) cause_as<Exhaustion>(exhaustion)->limit.source = Limit::Source::this_run;
  exhaustion.fail_in_cycle(program.cycle_of(demand.event));
  if (exhaustion.cycle)
    exhaustion.usage = {ceiling.resource, forecast.use_by_cycle(demand.account, ceiling.supply()), ceiling.limit()};
  return exhaustion;
}

// Asks how full the buffer could have been at each refused send.
class RefusedSends : public Observer {
 public:
  explicit RefusedSends(AttachedBuffers& buffers) : buffers_(&buffers) {}

  void entered(const Machine& machine, EventRef event, const Call& call) override {
    if (!is_refused_buffered_send(call) || !seen_.insert(event.thread).second) return;
    const BufferUse use = buffers_->use_with(machine, event);
    if (use.needed > use.room || use.messages > 1) overflows.push_back(use);
  }

  std::vector<BufferUse> overflows;

 private:
  AttachedBuffers* buffers_;
  std::set<ThreadId> seen_;
};

std::optional<Diagnosis> explain_overflow(const Program& program, const Setup& setup) {
  if (!uses_attached_buffer(program.trace())) return std::nullopt;
  const Bytes overhead = setup.recorded.resources.buffer_overhead;
  AttachedBuffers buffers(overhead);
  RefusedSends refused(buffers);
  run_paced(program, setup.recorded, setup.placement, Pace::late_receivers, buffers, {&refused});
  if (refused.overflows.empty()) return std::nullopt;
  return overflow_of(program, refused.overflows, {.overhead = overhead});
}

std::uint64_t calls_named_by(const Trace& trace, ProcessId process, const Trigger& trigger) {
  std::uint64_t count = 0;
  for_each_call_of(trace, process,
                   [&](EventRef /*event*/, const Call& call) { count += trigger.names(call.function) ? 1 : 0; });
  return count;
}

// Silent harm can show at any time, and a fatal defect inside MPI. One that builds up over many calls damages the
// library's memory, so it shows in the last call that is safe, in the next, or as late as MPI_Finalize.
bool fits_crash(const Trace& trace, const DefectWatch& watch, const KnownDefect& defect, ProcessId crashed) {
  const std::optional<EventRef> fatal = fatal_call(trace, crashed);
  if (defect.trigger.after > 0) return fatal && calls_named_by(trace, crashed, defect.trigger) >= defect.trigger.after;
  return std::ranges::any_of(watch.encounters(), [&](const Encounter& one) {
    if (one.defect != &defect || trace[one.event.thread].process != crashed) return false;
    return defect.fatal ? fatal == one.event : trace[crashed].ending.fate == Fate::signalled;
  });
}

// Whether some call that acquires anything, or that sends through the attached buffer, was refused or died in.
bool has_failed_acquisition(const Trace& trace) {
  bool failed = false;
  for (std::size_t thread = 0; trace.census.unusual_outcomes && thread < trace.threads.size(); ++thread) {
    trace.threads[thread].events.visit_distinct([&](const Call& call, Position chunk) {
      failed |=
          is_refused_buffered_send(call) || (acquires(call) && has_failed(trace, {as<ThreadId>(thread), chunk}, call));
    });
  }
  return failed;
}

// Blames the library if one of its known defects fits.
void blame_crash(Diagnosis& crash, const Library& library) {
  const Trace& trace = crash.trace();
  DefectWatch watch(trace, library, Placement::recorded(trace));
  if (!watch.is_needed()) return;
  AsRecorded strategy;
  run({crash.program, strategy, LibraryBehaviour::buffers_all(), {&watch}});
  const ProcessId crashed = crash.calls.front().process;
  for (const KnownDefect* defect : watch.defects()) {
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
  if (input.purpose == Purpose::what_if || !has_failed_acquisition(input.trace())) return;
  if (auto shortage = explain_shortage(input.recorded_forecast(), input.setup)) assessment.add(*std::move(shortage));
  if (auto overflow = explain_overflow(input.program, input.setup)) assessment.add(*std::move(overflow));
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
