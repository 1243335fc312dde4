#include "replay/tasks/simulation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "replay/analysis/explain.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/holes.hpp"
#include "replay/analysis/post_mortem.hpp"
#include "replay/analysis/resources/run_audit.hpp"
#include "replay/faults/fault_effects.hpp"
#include "replay/report_json.hpp"
#include "replay/witnesses/witness.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/along_witness.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "sim/run/strategies/first_come.hpp"
#include "sim/run/timed/timed_run.hpp"
#include "sim/run/timed/watcher.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

// Processes have clocks of their own, so this is the longest that any one of them took.
std::optional<Duration> recorded_run_time(const Program& program) {
  const Trace& trace = program.trace();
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
  for (const Loop& strand : cycles.strands) {
    if (cycle < strand.cycles()) starts.push_back({strand.thread, strand.starts[cycle]});
  }
  for (const auto& [job, its_cycle] : cycles.jobs) {
    for (std::size_t rank = 0; its_cycle == cycle && rank < trace[job].size; ++rank)
      starts.push_back({trace.processes[index(trace[job].first) + rank].threads.front(), 0});
  }
  std::ranges::sort(starts);
  return starts;
}

std::string witness_of(const Stage& stage, const Scenario& scenario, const Guided& steering) {
  Witness witness{stage.setup.what_if, steering.deviations()};
  if (!witness.what_if.library) witness.what_if.library = recorded_library_name;
  witness.what_if.fault_file.reset();
  witness.what_if.faults.clear();
  for (const Fault& fault : scenario.faults) witness.what_if.faults.push_back(fault.spec.text());
  witness.what_if.seed = scenario.seed;
  return write_witness(stage.trace(), witness);
}

// A send that never returned was not buffered, whatever the model says. So a run that did not end well is judged as
// check judges it.
void explain_recording(const Stage& stage, const Machine& timed, Report& report) {
  const auto exited = [](const Process& process) { return process.ending.fate == Fate::exited; };
  if (std::ranges::all_of(stage.trace().processes, exited)) return explain_recorded(timed, report);
  PostMortem(stage.program, stage.setup).explain(report);
}

Report account_for(const Stage& stage, const Scenario& scenario, const RunOutcome& run, const AsRecorded& steering) {
  const Library& library = stage.setup.chosen;
  Report report = start_report(stage.trace());
  report.replay = {run.timed->last_activity, fmt::format("{:016x}", run.timed->digest), library.title,
                   stage.lanes.network.fabric.title};
  if (!stage.setup.what_if.cycles) report.replay->recorded = recorded_run_time(stage.program);
  report.notes.insert(report.notes.end(), library.notes.begin(), library.notes.end());
  if (scenario.order == Scenario::Order::as_recorded) {
    explain_recording(stage, run.machine, report);
  } else if (scenario.faults.empty()) {
    explain_predicted(run.machine, report);
  } else {
    explain_faulty(run, stage.setup.placement, report);
  }
  if (const auto forced = steering.first_forced()) {
    report.notes.push_back(fmt::format("under {}, {} of {} would not return; it did when recorded, so it does here",
                                       library.title, call_at(stage.trace(), *forced), who(stage.trace(), *forced)));
  }
  return report;
}

Report simulate_here(const Stage& stage, const Scenario& scenario) {
  AsRecorded as_recorded(scenario.choices);
  AlongWitness along_witness(scenario.choices);
  FirstCome first_come;
  Guided& steering = *std::array<Guided*, 3>{&first_come, &as_recorded, &along_witness}[index(scenario.order)];
  RunAudit audit(stage.program, stage.setup, stage.extended.get());
  const bool departs = scenario.order != Scenario::Order::as_recorded;
  const RunOutcome run =
      mpirewind::run({stage.program, steering, LibraryBehaviour::of(stage.setup.chosen, stage.setup.placement),
                      departs ? audit.observers() : std::vector<Observer*>(),
                      ClockSpec{stage.lanes, scenario.faults, scenario.seed.value_or(0), scenario.shuffles,
                                [&audit](const std::string& limit) { audit.lower_ceiling(limit); }, scenario.watcher}});
  Report report = account_for(stage, scenario, run, as_recorded);
  if (departs) audit.add_findings(report);
  if (!scenario.faults.empty()) conclude_faulty(run, report);
  withhold_what_holes_could_cause(stage.trace(), report);
  for (Finding& finding : report.findings) {
    if (scenario.gives_witness) finding.witness_text = witness_of(stage, scenario, steering);
  }
  return report;
}

}  // namespace

Stage::Stage(const Trace& recording, const WhatIf& what_if)
    : extended(what_if.cycles ? std::make_unique<ExtendedTrace>(extend_cycles(recording, *what_if.cycles)) : nullptr),
      setup(load_setup(extended ? extended->trace : recording, what_if, DefaultLibrary::recorded)),
      program(extended ? extended->trace : recording, setup.scale()),
      lanes(plan_lanes(trace(), setup.placement, fabric_for(what_if.fabric, setup.concrete(), setup.placement))) {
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

Scenario scenario_with(const Stage& stage, const std::vector<FaultSpec>& specs, std::optional<std::uint64_t> seed) {
  Scenario scenario{.seed = seed, .shuffles = seed && std::ranges::none_of(specs, leaves_to_chance)};
  Random random(seed.value_or(0));
  for (const FaultSpec& spec : draw_faults(specs, stage.trace(), stage.setup.placement, random))
    scenario.faults.push_back(resolve_fault(spec, stage.trace(), stage.setup.placement));
  const auto waits_for_cycle = [](const Fault& fault) { return fault.onset.cycle.has_value(); };
  const auto first = std::ranges::find_if(scenario.faults, waits_for_cycle);
  if (first == scenario.faults.end()) return scenario;
  const std::vector<Cycles> readings =
      stage.extended ? std::vector{stage.extended->cycles} : find_cycles(stage.trace());
  if (readings.empty()) first->spec.fail("'cycle' needs a trace with a repeating part");
  for (Fault& fault : scenario.faults) {
    if (fault.onset.cycle)
      fault.onset.cycle_starts = starts_of(stage.trace(), readings.front(), *fault.onset.cycle - 1);
  }
  return scenario;
}

Simulation::Simulation(const Stage& stage, const Scenario& scenario)
    : stage_(&stage), child_([&] { return to_json(simulate_here(stage, scenario)); }) {}

Report Simulation::report() {
  try {
    return report_from_json(child_.result(), "the replay");
  } catch (const ChildDied& death) {
    const std::filesystem::path& platform = stage_->lanes.network.fabric.platform;
    if (platform.empty()) throw Defect(fmt::format("the simulation died: {}", death.what()));
    throw InputError(
        fmt::format("{}: SimGrid gave up on this platform: {}", printable(platform.string()), death.what()));
  }
}

}  // namespace mpirewind
