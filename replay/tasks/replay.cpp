#include "replay/tasks/replay.hpp"

#include <algorithm>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/tasks/simulation.hpp"
#include "replay/witnesses/witness.hpp"
#include "traces/provenance.hpp"

namespace mpirewind {
namespace {

// Options that are given beside a witness take the place of its own.
WhatIf what_if_of(const Request& request) {
  if (!request.witness) return request.what_if;
  WhatIf merged = read_witness_model(*request.witness);
  if (!merged.library) merged.library = "portable";
  const WhatIf& given = request.what_if;
  const auto prefer = [&](auto... members) {
    ((merged.*members = given.*members == WhatIf{}.*members ? merged.*members : given.*members), ...);
  };
  prefer(&WhatIf::library, &WhatIf::fabric, &WhatIf::scale_messages, &WhatIf::eager_limit, &WhatIf::cycles,
         &WhatIf::limits, &WhatIf::faults, &WhatIf::fault_file, &WhatIf::seed, &WhatIf::ranks_per_node,
         &WhatIf::host_file, &WhatIf::cycle_at);
  if (given.ranks_per_node) merged.host_file = given.host_file;
  return merged;
}

// Runs the scenario again without its faults, to tell their doing from the program's own.
void compare_with_no_faults(const ReplaySetup& setup, Scenario scenario, const Request& request,
                            Assessment& assessment) {
  const auto is_programs = [](const Diagnosis& one) { return one.blame != Blame::fault; };
  const bool finishes = assessment.replay->course == Course::finishes;
  if (!finishes && std::ranges::none_of(assessment.diagnoses, is_programs)) return;
  scenario.faults.clear();
  scenario.watcher = nullptr;
  scenario.profiles = false;
  const Assessment plain = Simulation(setup, std::move(scenario)).result(request.search.progress).assessment;
  if (std::ranges::count(plain.doubts, Doubt::Why::replay_interrupted, &Doubt::why) > 0) return;
  for (Diagnosis& one : assessment.diagnoses) {
    const auto is_same = [&](const Diagnosis& old) { return share_cause(old, one); };
    if (is_programs(one)) one.remarks.emplace_back(WithoutFaults{std::ranges::any_of(plain.diagnoses, is_same)});
  }
  if (!finishes || std::ranges::count(plain.diagnoses, Kind::deadlock, &Diagnosis::kind) > 0) return;
  const Duration late_by = assessment.replay->simulated - plain.replay->simulated;
  assessment.replay->late_by = late_by;
  assessment.notes.emplace_back(Lateness{late_by, plain.replay->simulated});
}

}  // namespace

Assessment replay(const Program& program, const Request& request) {
  const WhatIf what_if = what_if_of(request);
  const Program recording = what_if.cycle_at ? program.with_cycle_at(*what_if.cycle_at) : program;
  const ReplaySetup setup(recording, what_if);
  const std::vector<FaultSpec> specs = fault_specs_of(what_if);
  Scenario scenario = scenario_with(setup, specs, what_if.seed);
  scenario.watcher = request.watcher;
  scenario.profiles = true;
  scenario.may_skip = request.may_skip;
  if (request.witness) {
    scenario.order = Scenario::Order::along_witness;
    const Witness witness = read_witness(setup.program.trace(), *request.witness);
    scenario.choices = witness.choices;
    scenario.explores = witness.explores;
  } else if (what_if == WhatIf{.cycle_at = what_if.cycle_at} && !is_extrapolated(program.trace())) {
    scenario.order = Scenario::Order::as_recorded;
    scenario.choices = unseen_matches(setup.program);
  }
  Assessment assessment = Simulation(setup, scenario).result(request.search.progress).assessment;
  if (!specs.empty() && scenario.faults.empty()) assessment.notes.emplace_back(NoFaultDrawn{});
  if (std::ranges::any_of(assessment.replay->faults,
                          [](const InjectedFault& fault) { return fault.fired.has_value(); }))
    compare_with_no_faults(setup, scenario, request, assessment);
  // With other cycles a run has other processes than the recording.
  const Setup models = what_if.cycles ? load_setup(recording.trace(), what_if, DefaultLibrary::recorded) : setup.models;
  AnalysisInput input(recording, models, request,
                      scenario.order == Scenario::Order::as_recorded ? Purpose::repeat : Purpose::what_if);
  analyse(input, assessment);
  return assessment;
}

}  // namespace mpirewind
