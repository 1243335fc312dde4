#include "replay/tasks/check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "replay/analysis/cancel_races.hpp"
#include "replay/analysis/explain.hpp"
#include "replay/analysis/holes.hpp"
#include "replay/analysis/post_mortem.hpp"
#include "replay/analysis/ready_sends.hpp"
#include "replay/analysis/resources/audit.hpp"
#include "replay/analysis/rules/rules.hpp"
#include "replay/confirm/forcing.hpp"
#include "replay/faults/fault_search.hpp"
#include "replay/faults/matching_fault.hpp"
#include "replay/search/search.hpp"
#include "replay/witnesses/failures.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t leads_planned_max = 16;

// Under a named library, a hang that needs larger messages is no finding, but it is worth knowing.
void note_hangs_at_larger_sizes(const Program& program, const Setup& setup, Report& report) {
  Setup strict = setup;
  strict.recorded = std::exchange(strict.chosen, load_library("portable"));
  Report all{.findings = report.findings};
  add_failures(program, strict, search(program, strict, {.budget = 0}).failures, all);
  for (std::size_t nth = report.findings.size(); nth < all.findings.size(); ++nth) {
    const Finding& hang = all.findings[nth];
    if (hang.threshold)
      report.notes.push_back(
          fmt::format("with messages of {} or more, {}", format_bytes(*hang.threshold), hang.summary));
  }
}

std::vector<ForcedRunPlan> plan_leads(const Program& program, const Setup& setup, const SearchResult& found) {
  std::vector<ForcedRunPlan> plans;
  if (found.summary.leads > 0 && setup.chosen.portable) plans.push_back(follow_strictest_library(program.trace()));
  for (const Route& lead : found.leads) {
    if (plans.size() < leads_planned_max) plans.push_back(follow_lead(WitnessRun(program, setup, lead.choices)));
  }
  for (const EventRef poll : found.lucky_polls) {
    if (plans.size() < leads_planned_max) plans.push_back(follow_failed_poll(program, poll));
  }
  return plans;
}

void foretell(const PostMortem& recorded, const Setup& setup, const SearchLimits& limits, Report& report,
              std::vector<ForcedRunPlan>* leads) {
  if (!recorded.is_understood()) {
    report.search = {.coverage = "no other run, since the recorded one is not whole"};
    return;
  }
  const Program program = recorded.machine().program().with_scale(setup.scale());
  const bool may_differ = recorded.needed_grace() || has_questions(program) || !recorded.machine().mismatches().empty();
  const SearchResult found =
      may_differ ? search(program, setup, limits) : sole_schedule(program, recorded.machine().steps());
  const std::size_t known = report.findings.size();
  add_failures(program, setup, found.failures, report);
  if (recorded.has_unseen_traffic()) {
    const auto rests_on_it = [](const Finding& one) {
      return one.kind != Kind::deadlock || one.evidence == Evidence::possible;
    };
    const auto foretold = report.findings.begin() + static_cast<std::ptrdiff_t>(known);
    report.findings.erase(std::remove_if(foretold, report.findings.end(), rests_on_it), report.findings.end());
  }
  if (!setup.chosen.portable && recorded.needed_grace()) note_hangs_at_larger_sizes(program, setup, report);
  report.search = found.summary;
  if (leads != nullptr) *leads = plan_leads(program, setup, found);
}

Report check_all(const Trace& trace, const Request& request, std::vector<ForcedRunPlan>* leads) {
  const Setup setup = load_setup(trace, request.what_if, DefaultLibrary::portable);
  const Program program(trace);
  const PostMortem recorded(program, setup);
  Report report = start_report(trace);
  recorded.explain(report);
  check_ready_sends(program, setup, report);
  audit(trace, setup, Purpose::check, report);
  offer_likenesses(recorded.machine(), setup, report);
  foretell(recorded, setup, request.search, report, leads);
  check_cancel_races(program, setup, report);
  search_faults(trace, request, report);
  report_broken_rules(trace, report);
  withhold_what_holes_could_cause(trace, report);
  if (request.search.require_complete && !report.search->complete)
    report.doubts.emplace_back("the search is not complete, and that was required");
  std::stable_sort(report.findings.begin(), report.findings.end(),
                   [](const Finding& one, const Finding& other) { return one.severity > other.severity; });
  return report;
}

}  // namespace

Report check(const Trace& trace, const Request& request) { return check_all(trace, request, nullptr); }

Report check(const Trace& trace, const Request& request, std::vector<ForcedRunPlan>& leads) {
  return check_all(trace, request, &leads);
}

Report check_recorded_run(const Trace& trace) {
  const Setup setup = load_setup(trace, {}, DefaultLibrary::portable);
  const Program program(trace);
  Report report = start_report(trace);
  PostMortem(program, setup).explain(report);
  report_broken_rules(trace, report);
  return report;
}

}  // namespace mpirewind
