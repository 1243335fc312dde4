#include "replay/analysis/resources/exhaustion_causes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "replay/analysis/arguments/flaws.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/resources/forecasts.hpp"
#include "replay/analysis/resources/paced_run.hpp"
#include "replay/analysis/resources/wording.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/describe.hpp"
#include "traces/quantity.hpp"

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
    supply.source = "as this run shows";
    return as<Resource>(resource);
  }
  return std::nullopt;
}

std::optional<Finding> explain_shortage(const Forecast& forecast, const Setup& setup) {
  const Trace& trace = forecast.program().trace();
  Library shown = forecast.library();
  std::vector<Breach> breaches;
  for (const Demand& demand : forecast.failed_demands()) {
    const Call call = forecast.program().call(demand.event);
    const auto is_same = [&](const Breach& breach) { return breach.demand.account == demand.account; };
    if (!has_failed(trace, demand.event, call) || std::ranges::any_of(breaches, is_same)) continue;
    std::optional<Ceiling> ceiling = ceiling_near(demand, call, forecast);
    if (const auto resource = ceiling ? std::nullopt : ceiling_shown(demand, call, shown))
      ceiling = {&shown, *resource};
    if (ceiling && (breaches.empty() || breaches.front().ceiling == *ceiling)) breaches.push_back({*ceiling, demand});
  }
  if (breaches.empty()) return std::nullopt;
  const auto& [ceiling, demand] = breaches.front();
  const Call call = forecast.program().call(demand.event);
  Finding finding = describe_exhaustion(trace, setup.placement, breaches);
  finding.basis =
      fmt::format("the call {}, at a ceiling of {} ({})",
                  call.outcome == Outcome::rejected ? "failed with " + describe(call.error) : "never returned",
                  describe(ceiling), ceiling.supply().source);
  place_in_cycle(finding, forecast.cycle_of(demand.event));
  if (finding.first_failing_cycle) {
    finding.growth = {std::string(noun_of(ceiling.resource)), forecast.use_by_cycle(demand.account, ceiling.supply()),
                      ceiling.limit()};
  }
  return finding;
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

std::optional<Finding> explain_overflow(const Program& program, const Setup& setup) {
  if (!uses_attached_buffer(program.trace())) return std::nullopt;
  const Bytes overhead = setup.recorded.resources.buffer_overhead;
  AttachedBuffers buffers(overhead);
  RefusedSends refused(buffers);
  run_paced(program, setup.recorded, setup.placement, Pace::late_receivers, buffers, {&refused});
  if (refused.overflows.empty()) return std::nullopt;
  Finding finding = describe_overflow(program.trace(), refused.overflows, overhead);
  finding.basis = "the call failed with MPI_ERR_BUFFER";
  return finding;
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

}  // namespace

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

std::vector<Finding> explain_failed_acquisitions(const Forecast& forecast, const Setup& setup) {
  std::vector<Finding> findings;
  if (auto finding = explain_shortage(forecast, setup)) findings.push_back(*std::move(finding));
  if (auto finding = explain_overflow(forecast.program(), setup)) findings.push_back(*std::move(finding));
  return findings;
}

void blame_crash(Finding& crash, const Trace& trace, const Setup& setup) {
  const Library& library = setup.recorded;
  DefectWatch watch(trace, library, Placement::recorded(trace));
  if (!watch.is_needed()) return;
  const Program program(trace);
  AsRecorded strategy;
  run({program, strategy, LibraryBehaviour::buffers_all(), {&watch}});
  const ProcessId crashed = trace[crash.sites.front().event.thread].process;
  for (const KnownDefect* defect : watch.defects()) {
    const bool fits = fits_crash(trace, watch, *defect, crashed);
    if (fits && !library.stands_in) return blame_defect(crash, library, *defect);
    const bool resembles = defect->trigger.after > 0 && fatal_call(trace, crashed) &&
                           calls_named_by(trace, crashed, defect->trigger) >= resembling_calls_min;
    if (!fits && !resembles) continue;
    crash.notes.push_back(fmt::format("this resembles a known defect, without meeting it for sure: {} {}",
                                      library.title, defect->effect));
    if (!defect->workaround.empty()) crash.advice.insert(crash.advice.begin(), defect->workaround);
  }
}

void place_crash(Finding& crash, const Forecast& forecast) {
  const EventRef event = crash.sites.front().event;
  const auto cycle = forecast.cycle_of(event);
  if (forecast.cycles() == nullptr || cycle == 1U) return;
  if (crash.blame == Blame::library) {
    place_in_cycle(crash, cycle);
  } else if (cycle) {
    crash.summary += ", in cycle " + format_count(*cycle);
  }
  const auto is_before = [&](const Loop& strand) {
    return strand.thread == event.thread && strand.end() <= event.position;
  };
  if (!is_balanced(forecast) || (!cycle && std::ranges::none_of(forecast.cycles()->strands, is_before))) return;
  const std::uint64_t before = cycle ? *cycle - 1 : forecast.cycles()->count();
  crash.notes.insert(crash.notes.begin(), fmt::format("the {} before it were balanced: each released what it acquired",
                                                      format_count(before, "cycle")));
}

}  // namespace mpirewind
