#include "replay/analysis/resources/run_audit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "replay/analysis/arguments/tag_bounds.hpp"
#include "replay/analysis/resources/libraries.hpp"
#include "replay/analysis/resources/paced_run.hpp"
#include "replay/analysis/resources/wording.hpp"

namespace mpirewind {

RunAudit::RunAudit(const Program& program, const Setup& setup, const ExtendedTrace* extended)
    : program_(&program),
      setup_(&setup),
      extended_(extended),
      library_{with_limits(setup.concrete(), program.trace(), setup.what_if)},
      ledger_(program.trace(), library_, setup.placement),
      buffers_(setup.recorded.resources.buffer_overhead),
      buffers_if_late_(setup.recorded.resources.buffer_overhead),
      defects_(program.trace(), library_.front(), setup.placement) {}

std::vector<Observer*> RunAudit::observers() {
  if (!setup_->what_if.faults.empty() || setup_->what_if.fault_file) ledger_.count_messages();
  std::vector<Observer*> observers{&ledger_};
  if (uses_attached_buffer(program_->trace())) observers.push_back(&buffers_);
  if (defects_.is_needed()) observers.push_back(&defects_);
  return observers;
}

void RunAudit::lower_ceiling(const std::string& limit) {
  ResourceModel lowered;
  lowered.impose(limit);
  library_.front().resources.impose(limit);
  for (const Ceiling& ceiling : ceilings_of(library_)) {
    if (!lowered[ceiling.resource].imposed) continue;
    lowered_.set(index(ceiling.resource));
    library_.front().resources[ceiling.resource].source = "an injected fault";
    ledger_.reconsider(ceiling);
  }
}

void RunAudit::rehearse() {
  const Library& library = library_.front();
  const std::vector<Ceiling> ceilings = ceilings_of(library_);
  const bool prices = !setup_->what_if.limits.empty() || (!ceilings.empty() && !was_recorded_on(library, *setup_));
  if (prices || defects_.is_needed()) {
    AttachedBuffers unheeded(setup_->recorded.resources.buffer_overhead);
    run_paced(*program_, library, setup_->placement,
              counts_messages(ceilings) ? Pace::late_receivers : Pace::prompt_receivers, unheeded,
              {&ledger_, &defects_});
  }
  if (!uses_attached_buffer(program_->trace())) return;
  run_paced(*program_, setup_->chosen, setup_->placement, Pace::prompt_receivers, buffers_);
  if (buffers_.overflows().empty()) {
    run_paced(*program_, setup_->chosen, setup_->placement, Pace::late_receivers, buffers_if_late_);
  }
}

std::optional<std::uint64_t> RunAudit::cycle_of(EventRef event) const {
  if (extended_ == nullptr && !readings_) readings_ = find_cycles(program_->trace());
  if (extended_ == nullptr && readings_->empty()) return std::nullopt;
  const auto cycle =
      CycleIndex(program_->trace(), extended_ != nullptr ? extended_->cycles : readings_->front()).cycle_of(event);
  return cycle ? std::optional<std::uint64_t>(*cycle + 1) : std::nullopt;
}

// Whether the real program came this far.
bool RunAudit::was_recorded(EventRef event) const {
  return extended_ == nullptr || cycle_of(event).value_or(extended_->cycles.count()) <= extended_->recorded_cycles;
}

bool RunAudit::applies(const Breach& breach) const {
  if (breach.ceiling.supply().imposed) return true;
  if (setup_->chosen.portable || is_launch(breach.demand)) return false;
  const bool returned = program_->call(breach.demand.event).outcome == Outcome::returned;
  return !(was_recorded_on(library_.front(), *setup_) && returned && was_recorded(breach.demand.event));
}

// What comes after the first is moot, since libraries end the job there.
void RunAudit::add_exhaustion(Report& report) const {
  const std::vector<Breach>& all = ledger_.breaches();
  std::bitset<resource_count> judged;
  const auto first = std::ranges::find_if(all, [&](const Breach& breach) {
    if (judged[index(breach.ceiling.resource)]) return false;
    judged[index(breach.ceiling.resource)] = !lowered_[index(breach.ceiling.resource)];
    return applies(breach);
  });
  if (first == all.end()) return;
  const Ceiling& ceiling = first->ceiling;
  const Call failing = program_->call(first->demand.event);
  std::vector<Breach> breaches;
  std::copy_if(first, all.end(), std::back_inserter(breaches), [&](const Breach& breach) {
    return breach.ceiling == ceiling && program_->call(breach.demand.event).site == failing.site;
  });
  Finding finding = describe_exhaustion(program_->trace(), setup_->placement, breaches);
  finding.evidence = Evidence::predicted;
  finding.basis = fmt::format("under {} the ceiling is {} ({})", ceiling.library->title, describe(ceiling),
                              ceiling.supply().source);
  if (lowered_[index(ceiling.resource)]) finding.blame = Blame::fault;
  if (!is_launch(first->demand)) place_in_cycle(finding, cycle_of(first->demand.event));
  report.findings.push_back(std::move(finding));
}

void RunAudit::add_overflow(Report& report) const {
  const bool certain = !buffers_.overflows().empty();
  const std::vector<BufferUse>& overflows = certain ? buffers_.overflows() : buffers_if_late_.overflows();
  if (overflows.empty()) return;
  Finding finding = describe_overflow(program_->trace(), overflows, setup_->recorded.resources.buffer_overhead);
  finding.evidence = Evidence::predicted;
  finding.basis =
      setup_->chosen.portable
          ? "MPI may keep each message in the buffer until it is received"
          : setup_->chosen.title + " keeps messages above its eager limit in the buffer until they are received";
  if (!certain) {
    finding.severity = Severity::warning;
    finding.summary += " if the receiver is late";
  }
  if (!was_recorded(overflows.front().send)) place_in_cycle(finding, cycle_of(overflows.front().send));
  report.findings.push_back(std::move(finding));
}

void RunAudit::add_defect(const KnownDefect& defect, Report& report) const {
  std::vector<Encounter> met;
  std::ranges::copy_if(defects_.encounters(), std::back_inserter(met),
                       [&](const Encounter& one) { return one.defect == &defect; });
  if (met.empty()) return;
  const Library& library = library_.front();
  const bool as_recorded = was_recorded_on(library, *setup_) && was_recorded(met.front().event) &&
                           Placement::recorded(program_->trace()).node_count() >= defect.trigger.nodes_from;
  // The recording then shows whether it struck.
  if (defect.fatal && as_recorded) return;
  Finding finding = describe_defect(*program_, library, met);
  finding.evidence =
      as_recorded && !library.stands_in && setup_->scale() == 1 ? Evidence::observed : Evidence::predicted;
  finding.basis = "the program's calls are allowed, and meet the defect's trigger";
  if (library.stands_in) {
    finding.severity = Severity::warning;
    finding.basis += fmt::format(" in {}, which only stands in for the recorded library", library.title);
  }
  if (defect.trigger.after > 0) place_in_cycle(finding, cycle_of(met.front().event));
  report.findings.push_back(std::move(finding));
}

void RunAudit::add_findings(Report& report) const {
  add_exhaustion(report);
  add_overflow(report);
  for (const KnownDefect* defect : defects_.defects()) add_defect(*defect, report);
  if (auto finding = describe_high_tags(program_->trace(), *setup_)) {
    const EventRef event = finding->sites.front().event;
    const bool survived = !setup_->chosen.portable && was_recorded_on(library_.front(), *setup_) && was_recorded(event);
    if (!was_recorded(event)) place_in_cycle(*finding, cycle_of(event));
    if (!survived) report.findings.push_back(*std::move(finding));
  }
}

}  // namespace mpirewind
