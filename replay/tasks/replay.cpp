#include "replay/tasks/replay.hpp"
#include "replay/analysis/holes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "replay/analysis/explain.hpp"
#include "replay/analysis/ready_sends.hpp"
#include "replay/analysis/resources/audit.hpp"
#include "replay/analysis/rules/rules.hpp"
#include "replay/analysis/unseen_matches.hpp"
#include "replay/tasks/simulation.hpp"
#include "replay/witnesses/witness.hpp"
#include "traces/quantity.hpp"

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
         &WhatIf::host_file);
  if (given.ranks_per_node) merged.host_file = given.host_file;
  return merged;
}

// Runs the scenario again without its faults, to tell their doing from the program's own.
void compare_with_no_faults(const Stage& stage, Scenario scenario, Report& report) {
  const auto is_programs = [](const Finding& finding) { return finding.blame != Blame::fault; };
  const bool finishes = report.replay->course == Course::finishes;
  if (!finishes && std::ranges::none_of(report.findings, is_programs)) return;
  scenario.faults.clear();
  scenario.watcher = nullptr;
  const Report plain = Simulation(stage, scenario).report();
  for (Finding& finding : report.findings) {
    if (!is_programs(finding)) continue;
    const bool anyway =
        std::ranges::any_of(plain.findings, [&](const Finding& old) { return share_cause(old, finding); });
    finding.notes.emplace_back(anyway ? "this happens without the injected faults too"
                                      : "this does not happen without the injected faults, which bring it out");
  }
  if (!finishes || std::ranges::count(plain.findings, Kind::deadlock, &Finding::kind) > 0) return;
  const Duration late_by = report.replay->simulated - plain.replay->simulated;
  report.replay->late_by = late_by;
  report.notes.push_back(late_by <= Duration{}
                             ? "the job finishes, and no later than without faults"
                             : fmt::format("the job is only late, by {}: it takes {} without faults",
                                           format_duration(late_by), format_duration(plain.replay->simulated)));
}

// The findings of a run with more cycles are at calls that the recording does not have.
void add_broken_rules(const Trace& recording, const Stage& stage, Report& report) {
  if (!stage.extended) return report_broken_rules(recording, report);
  Report own;
  report_broken_rules(recording, own);
  report.findings.insert(report.findings.begin(), own.findings.begin(), own.findings.end());
}

}  // namespace

Report replay(const Trace& trace, const Request& request) {
  const WhatIf what_if = what_if_of(request);
  const Stage stage(trace, what_if);
  const std::vector<FaultSpec> specs = fault_specs_of(what_if);
  Scenario scenario = scenario_with(stage, specs, what_if.seed);
  scenario.watcher = request.watcher;
  if (request.witness) {
    scenario.order = Scenario::Order::along_witness;
    scenario.choices = read_witness(stage.trace(), *request.witness).choices;
  } else if (what_if == WhatIf{}) {
    scenario.order = Scenario::Order::as_recorded;
    scenario.choices = unseen_matches(stage.program, stage.setup);
  }
  Report report = Simulation(stage, scenario).report();
  if (!specs.empty() && scenario.faults.empty()) report.notes.emplace_back("no fault came up under this seed");
  if (std::ranges::any_of(report.replay->faults, [](const InjectedFault& fault) { return fault.fired.has_value(); }))
    compare_with_no_faults(stage, scenario, report);
  check_ready_sends(stage.program, stage.setup, report);
  const Purpose purpose = scenario.order == Scenario::Order::as_recorded ? Purpose::repeat : Purpose::what_if;
  audit(trace, stage.extended ? load_setup(trace, what_if, DefaultLibrary::recorded) : stage.setup, purpose, report);
  add_broken_rules(trace, stage, report);
  withhold_what_holes_could_cause(trace, report);
  return report;
}

}  // namespace mpirewind
