#include "replay/analysis/rules/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "replay/analysis/hangs/phrases.hpp"
#include "replay/analysis/holes.hpp"
#include "replay/analysis/rules/checks.hpp"
#include "replay/analysis/rules/consequences.hpp"
#include "replay/analysis/rules/rule_book.hpp"

namespace mpirewind {
namespace {

// One rule, broken at one line.
struct BrokenAtSite {
  std::vector<BrokenRule> cases;
  std::set<std::size_t> explained;
};

// The callbacks of an MPI_Finalize that has yet to return may still do what is missing.
bool may_yet_be_kept(const Trace& trace, const BrokenRule& broken) {
  if (!exists(broken.other) || broken.rule == Rule::finalized_twice) return false;
  const Call deadline = call_of(trace, broken.other);
  return deadline.outcome == Outcome::unfinished && semantics(deadline.function).action == Action::finalize;
}

std::vector<BrokenAtSite> gather_by_site(const Trace& trace, const BrokenRules& broken, const Report& report) {
  const Consequences consequences(trace, report.findings);
  const auto failed = [&](std::size_t finding) { return is_failure(report.findings[finding]); };
  std::vector<BrokenAtSite> gathered;
  std::map<std::pair<Rule, std::string>, std::size_t> places;
  for (const BrokenRule& one : broken.all()) {
    std::set<std::size_t> explained = consequences.of(one);
    if (may_yet_be_kept(trace, one) && std::ranges::none_of(explained, failed)) continue;
    if (one.rule == Rule::target_outside_epoch && consequences.has_bad_argument(one.call)) continue;
    // Which of two threads comes second is chance, and a level is one cause at however many lines.
    const RuleEntry& entry = entry_for(one.rule);
    std::string place = call_at(trace, one.call);
    if (entry.kind == Kind::thread_conflict && one.rule != Rule::finalized_elsewhere)
      place = entry.reach == Reach::process ? "" : std::min(place, call_at(trace, one.other));
    const auto [known, is_new] = places.try_emplace({one.rule, place}, gathered.size());
    if (is_new) gathered.emplace_back();
    gathered[known->second].cases.push_back(one);
    gathered[known->second].explained.merge(explained);
  }
  return gathered;
}

void replace_consequences(const Trace& trace, const BrokenRules& broken, Report& report) {
  const auto was_survived = [&](const BrokenRule& one) {
    return survived_refusal(trace, one.call) || (exists(one.other) && survived_refusal(trace, one.other));
  };
  std::vector<Finding> findings;
  std::set<std::size_t> replaced;
  for (const auto& [cases, explained] : gather_by_site(trace, broken, report)) {
    Finding& finding = findings.emplace_back(describe_broken_rule(trace, cases));
    if (std::ranges::all_of(cases, was_survived)) finding.severity = Severity::warning;
    for (const std::size_t consequence : explained) {
      const Finding& old = report.findings[consequence];
      // A warning hides no error that is merely foretold.
      if (old.evidence != Evidence::observed && old.severity > finding.severity) continue;
      take_over(trace, finding, old);
      replaced.insert(consequence);
    }
  }
  for (std::size_t old = 0; old < report.findings.size(); ++old) {
    if (!replaced.contains(old)) findings.push_back(std::move(report.findings[old]));
  }
  report.findings = std::move(findings);
}

// A count of -1 differs from that of the other members too.
void drop_mismatches_of_bad_arguments(const Trace& trace, Report& report) {
  const Consequences consequences(trace, report.findings);
  const auto follows = [&](const Finding& finding) {
    const auto is_alike = [&](const Site& site) { return site.call == finding.sites.front().call; };
    const auto is_bad = [&](const Site& site) { return consequences.has_bad_argument(site.event); };
    return finding.kind == Kind::collective_mismatch && std::ranges::all_of(finding.sites, is_alike) &&
           std::ranges::any_of(finding.sites, is_bad);
  };
  std::vector<Finding> kept;
  std::ranges::remove_copy_if(report.findings, std::back_inserter(kept), follows);
  report.findings = std::move(kept);
}

// The Machine lets members go on that differ in their assertions or in MPI_IN_PLACE. A library need not, and after a
// fence that some took for a barrier and others did not, it may hang in any later call.
void replace_stalls_after_mismatches(const Trace& trace, Report& report) {
  for (std::size_t stall = report.findings.size(); stall-- > 0;) {
    const Finding& hang = report.findings[stall];
    if (hang.kind != Kind::stall || (hang.blame != Blame::library && hang.blame != Blame::unknown)) continue;
    std::set<EventRef> stuck;
    for (const Site& site : hang.sites) stuck.insert(site.event);
    const auto cause = std::ranges::find_if(report.findings, [&](const Finding& finding) {
      return finding.kind == Kind::collective_mismatch && std::ranges::any_of(finding.sites, [&](const Site& site) {
               return stuck.contains(site.event) ||
                      semantics(call_of(trace, site.event).function).variant == Variant::fence;
             });
    });
    if (cause == report.findings.end()) continue;
    take_over(trace, *cause, hang);
    report.findings.erase(report.findings.begin() + static_cast<std::ptrdiff_t>(stall));
  }
}

// Threads that take turns on a communicator are right if a lock or a join orders them, and the trace shows neither.
// The first thread starts and joins the others, so it is taken to hand over; two of the others are a possible conflict.
// Either is the likely cause of a mismatch there.
void point_at_threads(const Trace& trace, const std::vector<SharedCommunicator>& shared, Report& report) {
  const auto both = [&](const SharedCommunicator& one) {
    return fmt::format("{} take turns at collective calls that share a communicator ({}, then {})",
                       both_threads(trace, one.earlier, one.later), call_at(trace, one.earlier),
                       call_at(trace, one.later));
  };
  bool told = std::ranges::count(report.findings, Kind::thread_conflict, &Finding::kind) > 0;
  for (Finding& finding : report.findings) {
    if (finding.kind != Kind::collective_mismatch && finding.kind != Kind::type_mismatch) continue;
    for (const Site& site : finding.sites) {
      const Call call = call_of(trace, site.event);
      const Process& process = trace[trace[site.event.thread].process];
      const auto turns = std::ranges::find_if(shared, [&](const SharedCommunicator& one) {
        return &trace[trace[one.later.thread].process] == &process && call_of(trace, one.later).comm == call.comm;
      });
      const bool by_helper = site.event.thread != process.threads.front();
      if (semantics(call.function).pattern == Pattern::none || (turns == shared.end() && !by_helper)) continue;
      finding.notes.push_back(turns != shared.end()
                                  ? both(*turns)
                                  : fmt::format("rank {} makes this call from a thread of its own", site.process));
      finding.advice.emplace(finding.advice.begin(),
                             "if several threads use this communicator, give each its own, or make them take turns "
                             "in one order on all ranks");
      told = true;
      break;
    }
  }
  if (told || shared.empty()) return;
  const auto is_first = [&](EventRef event) {
    return trace[trace[event.thread].process].threads.front() == event.thread;
  };
  const auto siblings = std::ranges::find_if(
      shared, [&](const SharedCommunicator& one) { return !is_first(one.earlier) && !is_first(one.later); });
  if (siblings == shared.end())
    return report.notes.push_back(both(shared.front()) + "; the trace cannot show what keeps them in that order");
  report.findings.push_back(
      {.kind = Kind::thread_conflict,
       .severity = Severity::warning,
       .evidence = Evidence::possible,
       .summary = both(*siblings),
       .basis = "the calls did not overlap in this run, and the trace cannot show whether a join or a lock orders them",
       .culprits = {trace.name_of(trace[siblings->later.thread].process)},
       .sites = {site_at(trace, siblings->earlier), site_at(trace, siblings->later)},
       .advice = {"give each thread a communicator of its own; if they keep one order on all ranks, suppress this"}});
}

}  // namespace

void report_broken_rules(const Trace& trace, Report& report) {
  // The formats of other tools leave out calls that open, close and complete, and the thread level.
  if (!trace.blind_spots.empty() || lacks_calls(trace)) return;
  BrokenRules broken(trace);
  check_epochs(trace, broken);
  if (broken.all().empty()) check_window_assertions(trace, broken);
  check_requests(trace, broken);
  check_split_collectives(trace, broken);
  check_life_cycle(trace, broken);
  const std::vector<SharedCommunicator> shared = check_threads(trace, broken);
  replace_consequences(trace, broken, report);
  drop_mismatches_of_bad_arguments(trace, report);
  replace_stalls_after_mismatches(trace, report);
  point_at_threads(trace, shared, report);
  std::ranges::stable_sort(report.findings, std::greater(), &Finding::severity);
}

}  // namespace mpirewind
