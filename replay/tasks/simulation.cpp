#include "replay/tasks/simulation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>

#include "models/faults/real_faults.hpp"
#include "models/random.hpp"
#include "replay/analysis/endings.hpp"
#include "replay/analysis/resources/resource_watch.hpp"
#include "replay/diagnosis/resolve.hpp"
#include "replay/faults/fault_effects.hpp"
#include "replay/timing/profiler.hpp"
#include "sim/program/loops/cycles.hpp"
#include "sim/run/child_result.hpp"
#include "sim/run/strategies/along_witness.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "sim/run/strategies/first_come.hpp"
#include "traces/error.hpp"
#include "traces/last_calls.hpp"
#include "traces/provenance.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Processes have clocks of their own, so this is the longest that any one of them took.
std::optional<Duration> recorded_run_time(const Program& program) {
  const Trace& trace = program.trace();
  if (is_extrapolated(trace)) return std::nullopt;
  Duration longest{};
  for (std::size_t number = 0; number < trace.processes.size(); ++number) {
    const std::optional<EventRef> finalize = finalize_of(trace, as<ProcessId>(number));
    if (!finalize) return std::nullopt;
    const EventRef init{trace.processes[number].threads.front(), 0};
    if (!trace[trace.processes[number].job].spawned && program.length(init.thread) > 0)
      longest = std::max(longest, program.timing(*finalize).start - program.timing(init).end());
  }
  return longest > Duration{} ? std::optional(longest) : std::nullopt;
}

// The first call of each thread in this cycle, counted from 0.
std::vector<EventRef> starts_of(const Trace& trace, const Cycles& cycles, std::size_t cycle) {
  std::vector<EventRef> starts;
  for (const Loop& loop : cycles.loops) {
    if (cycle < loop.cycles()) starts.push_back({loop.thread(), loop.start(cycle)});
  }
  for (const auto& [job, its_cycle] : cycles.jobs) {
    for (std::size_t rank = 0; its_cycle == cycle && rank < trace[job].size; ++rank)
      starts.push_back({trace.processes[index(trace[job].first) + rank].threads.front(), 0});
  }
  std::ranges::sort(starts);
  return starts;
}

// MPI_Finalize may or may not wait.
bool ends_as_recorded(const Machine& machine) {
  const Program& program = machine.program();
  for (std::size_t number = 0; number < machine.thread_count(); ++number) {
    const auto thread = as<ThreadId>(number);
    const Position length = program.length(thread);
    if (length == 0) continue;
    const Call& last = program.call({thread, length - 1});
    const Position reached = machine.cursor(thread).position;
    if (ends_mpi(last)) {
      if (reached < length - 1) return false;
    } else if (reached != length - (last.outcome == Outcome::unfinished ? 1 : 0)) {
      return false;
    }
  }
  return true;
}

Witness replay_witness(const ReplaySetup& setup, const Scenario& scenario, const Guided& strategy) {
  Witness witness{setup.models.what_if, strategy.deviations()};
  if (!witness.what_if.library) witness.what_if.library = recorded_library_name;
  witness.what_if.fault_file.reset();
  witness.what_if.faults.clear();
  for (const Fault& fault : scenario.faults) witness.what_if.faults.push_back(fault.spec.text());
  witness.what_if.seed = scenario.seed;
  return witness;
}

// The real program knows no cycles and has other times, so a fault that strikes a process is aimed at its call.
FaultSpec for_real_program(const Program& program, const TimedOutcome& timed, std::size_t number) {
  const Fault& fault = timed.faults[number];
  const auto casualty = std::ranges::find(timed.casualties, number, &Casualty::fault);
  if (casualty == timed.casualties.end() || (!fault.onset.cycle && fault.onset.at == Duration{})) return fault.spec;
  const EventRef call = casualty->event;
  const bool is_known = call.position < program.length(call.thread) && can_be_struck(program.call(call).function);
  return is_known ? aimed_at(fault.spec, program.trace(), call) : fault.spec;
}

// Empty unless the real program can be given all the faults that fired.
ForcedRunPlan plan_with_faults(const ReplaySetup& setup, const TimedOutcome& timed, const Diagnosis& failure) {
  ForcePlan plan;
  for (std::size_t number = 0; number < timed.faults.size() && !setup.models.what_if.cycles; ++number) {
    if (!timed.fault_states[number].first_effect) continue;
    const FaultSpec spec = for_real_program(setup.program, timed, number);
    if (!needs_no_trace(spec)) return {};
    plan.faults.push_back(spec.text());
  }
  if (plan.faults.empty()) return {};
  return {.text = force_plan_text(plan, setup.program.trace()),
          .kind = failure.kind,
          .places = places_at_fault(failure),
          .tries_faults = true};
}

void diagnose_ending(const ReplaySetup& setup, const Scenario& scenario, const RunOutcome& outcome,
                     Assessment& assessment) {
  if (scenario.order == Scenario::Order::as_recorded) {
    // A send that never returned was not buffered, whatever the model says. So a run that did not end well is judged as
    // check judges it.
    const bool exited = std::ranges::all_of(setup.program.trace().processes,
                                            [](const Process& one) { return one.ending.fate == Fate::exited; });
    RecordedRun recorded = exited ? RecordedRun(outcome.machine) : RecordedRun(setup.program);
    diagnose_recorded_ending(recorded, setup.models, assessment);
  } else if (scenario.faults.empty()) {
    diagnose_predicted_ending(outcome.machine, assessment);
  } else {
    diagnose_faulty_ending(outcome, setup.models.placement, assessment);
  }
}

// A witness and a timeline name every call, and a library may change its ways after so many.
std::optional<std::uint64_t> rounds_before_skipping(const Setup& setup, const Scenario& scenario,
                                                    const ResourceWatch& resources) {
  if (!scenario.may_skip || scenario.order != Scenario::Order::first_come || scenario.shuffles ||
      scenario.gives_witness || scenario.watcher != nullptr)
    return std::nullopt;
  return 1 + std::max(setup.chosen.collectives.calls_before_last_change(), resources.calls_before_last_defect());
}

SimulationResult simulate_here(const ReplaySetup& setup, const Scenario& scenario, const SharedProgress& progress) {
  const Library& library = setup.models.chosen;
  FirstCome first_come;
  AsRecorded as_recorded(scenario.choices);
  AlongWitness along_witness(scenario.choices, scenario.explores);
  Guided& strategy = *std::array<Guided*, 3>{&first_come, &as_recorded, &along_witness}.at(index(scenario.order));
  ResourceWatch resources(setup.program, setup.models);
  const bool departs = scenario.order != Scenario::Order::as_recorded;
  const auto lower_ceiling = [&resources](const std::string& limit) { resources.lower_ceiling(limit); };
  std::optional<Profiler> profiler;
  std::vector<Watcher*> watchers;
  if (scenario.profiles) watchers.push_back(&profiler.emplace(setup.program));
  if (scenario.watcher != nullptr) watchers.push_back(scenario.watcher);
  const RunOutcome outcome =
      run({setup.program, strategy, LibraryBehaviour::of(library, setup.models.placement),
           departs ? resources.observers() : std::vector<Observer*>(),
           ClockSpec{setup.lanes, scenario.faults, scenario.seed.value_or(0), scenario.shuffles, lower_ceiling,
                     watchers, rounds_before_skipping(setup.models, scenario, resources),
                     [&progress](double share) { return progress.report(share); }}});

  Assessment assessment = start_assessment(setup.program);
  assessment.replay = {outcome.timed->last_activity, fmt::format("{:016x}", outcome.timed->digest), library.title,
                       setup.lanes.network.fabric.title};
  if (profiler && outcome.machine.finished()) assessment.simulated_time = profiler->profile();
  if (!setup.models.what_if.cycles) assessment.replay->recorded = recorded_run_time(setup.program);
  for (const std::string& note : library.notes) assessment.notes.emplace_back(LibraryNote{note});
  if (outcome.timed->skipped_cycles > 0) assessment.notes.emplace_back(SkippedCycles{outcome.timed->skipped_cycles});
  if (outcome.timed->interrupted) {
    diagnose_unfinished_run(outcome.machine, assessment);
  } else {
    diagnose_ending(setup, scenario, outcome, assessment);
  }
  if (const auto forced = as_recorded.first_forced())
    assessment.notes.emplace_back(ForcedToReturn{library.title, *forced});
  if (departs) std::ranges::move(resources.diagnoses(), std::back_inserter(assessment.diagnoses));
  resolve(assessment);
  if (!scenario.faults.empty() && !outcome.timed->interrupted) conclude_faulty(outcome, assessment);
  for (Diagnosis& one : assessment.diagnoses) {
    if (!scenario.gives_witness) continue;
    one.witness = replay_witness(setup, scenario, strategy);
    one.plan = plan_with_faults(setup, outcome.timed.value(), one);
  }
  return {std::move(assessment), ends_as_recorded(outcome.machine)};
}

// A child cannot send its program, which is the parent's own.
void put_back(const Program& program, std::vector<Diagnosis>& diagnoses) {
  for (Diagnosis& one : diagnoses) {
    one.program = is_one_of<ResourceCause, ArgumentCause>(one.cause) ? program.with_scale(1) : program;
    put_back(program, one.consequences);
  }
}

}  // namespace

ReplaySetup::ReplaySetup(const Program& recording, const WhatIf& what_if)
    : program((what_if.cycles ? recording.with_cycles(*what_if.cycles) : recording)
                  .with_scale(what_if.scale_messages.value_or(1))),
      models(load_setup(program.trace(), what_if, DefaultLibrary::recorded)),
      lanes(plan_lanes(program.trace(), models.placement,
                       fabric_for(what_if.fabric, models.concrete(), models.placement))) {
  load_smpi();
}

std::vector<FaultSpec> fault_specs_of(const WhatIf& what_if) {
  std::vector<FaultSpec> specs = what_if.fault_file ? load_faults(*what_if.fault_file) : std::vector<FaultSpec>();
  std::size_t count = 0;
  for (const std::string& text : what_if.faults)
    specs.push_back(
        parse_fault(text, what_if.faults.size() == 1 ? "--fault" : fmt::format("--fault number {}", ++count)));
  return specs;
}

Scenario scenario_with(const ReplaySetup& setup, const std::vector<FaultSpec>& specs,
                       std::optional<std::uint64_t> seed) {
  const Trace& trace = setup.program.trace();
  Scenario scenario{.seed = seed, .shuffles = seed && std::ranges::none_of(specs, leaves_to_chance)};
  Random random(seed.value_or(0));
  for (const FaultSpec& spec : draw_faults(specs, trace, setup.models.placement, random)) {
    Fault& fault = scenario.faults.emplace_back(resolve_fault(spec, trace, setup.models.placement));
    if (!fault.onset.cycle) continue;
    if (setup.program.cycles() == nullptr) spec.fail("'cycle' needs a trace with a repeating part");
    fault.onset.cycle_starts = starts_of(trace, *setup.program.cycles(), *fault.onset.cycle - 1);
  }
  return scenario;
}

Simulation::Simulation(const ReplaySetup& setup, Scenario scenario)
    : setup_(&setup),
      scenario_(std::move(scenario)),
      child_([this] { return pack(simulate_here(*setup_, scenario_, progress_)); }) {}

SimulationResult Simulation::result(const std::function<bool(double)>& progress) {
  try {
    auto result =
        unpack<SimulationResult>(progress ? child_.result([&] { progress_.pass_to(progress); }) : child_.result());
    result.assessment.program = setup_->program;
    put_back(setup_->program, result.assessment.diagnoses);
    for (Doubt& doubt : result.assessment.doubts) doubt.program = setup_->program;
    return result;
  } catch (const ChildDied& death) {
    const std::filesystem::path& platform = setup_->lanes.network.fabric.platform;
    if (platform.empty()) throw Defect(fmt::format("the simulation died: {}", death.what()));
    throw InputError(
        fmt::format("{}: SimGrid gave up on this platform: {}", printable(platform.string()), death.what()));
  }
}

}  // namespace mpirewind
