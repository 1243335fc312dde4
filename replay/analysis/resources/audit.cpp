#include "replay/analysis/resources/audit.hpp"

#include <algorithm>
#include <set>

#include "replay/analysis/arguments/refusals.hpp"
#include "replay/analysis/arguments/spawn_entries.hpp"
#include "replay/analysis/arguments/tag_bounds.hpp"
#include "replay/analysis/explain.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/resources/exhaustion_causes.hpp"
#include "replay/analysis/resources/forecasts.hpp"
#include "replay/analysis/resources/leaks.hpp"
#include "replay/analysis/resources/libraries.hpp"
#include "replay/analysis/resources/run_audit.hpp"
#include "traces/census.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

bool connects_jobs(const Trace& trace) {
  return calls_any(trace, [](const Semantics& meaning) { return connects(meaning.action); });
}

// Whether `event` is on the window that `maker` made.
bool uses_window_of(const Trace& trace, EventRef event, EventRef maker) {
  if (event.thread == ThreadId::none || trace[event.thread].process != trace[maker.thread].process) return false;
  const Call made = trace[maker].call;
  return semantics(made.function).makes == Object::window && trace[event].call.comm == made.made;
}

// An error takes the place of the crashes and stalls at its calls, or on a window that they made, and takes over those
// who were left waiting.
void supersede(const Trace& trace, Report& report, Finding finding) {
  std::set<EventRef> events;
  for (const Site& site : finding.sites) events.insert(site.event);
  const auto is_explained = [&](const Site& site) {
    return (!site.victim && events.contains(site.event)) ||
           std::ranges::any_of(events, [&](EventRef maker) { return uses_window_of(trace, site.event, maker); });
  };
  if (finding.severity == Severity::error) {
    const auto symptoms = std::erase_if(report.findings, [&](const Finding& old) {
      if ((old.kind != Kind::crash && old.kind != Kind::stall) || std::ranges::none_of(old.sites, is_explained))
        return false;
      for (const Site& site : old.sites) {
        if (!events.contains(site.event)) finding.sites.emplace_back(site).victim = true;
      }
      return true;
    });
    // Why the run ended as it did is no longer in doubt.
    const auto failed = [&](EventRef event) { return trace[event].call.outcome != Outcome::returned; };
    if (symptoms > 0 || std::ranges::any_of(events, failed)) report.doubts = start_report(trace).doubts;
  }
  report.findings.push_back(std::move(finding));
}

// Whether this is the leak of an object whose collective release some members are reported to have left out.
bool is_missed_free(const Trace& trace, const Report& report, const Finding& leak) {
  if (leak.kind != Kind::leak || leak.sites.empty() || leak.sites.front().event.thread == ThreadId::none) return false;
  const Object object = semantics(trace[leak.sites.front().event].call.function).makes;
  const auto frees_it = [&](const Site& site) {
    return !site.victim && site.event.thread != ThreadId::none && object != Object::none &&
           semantics(trace[site.event].call.function).frees == object;
  };
  return std::ranges::any_of(report.findings, [&](const Finding& hang) {
    return (hang.kind == Kind::deadlock || hang.kind == Kind::collective_mismatch) &&
           std::ranges::any_of(hang.sites, frees_it);
  });
}

class Audit {
 public:
  Audit(const Trace& recording, const Setup& setup, Purpose purpose, Report& report)
      : trace_(recording),
        setup_(setup),
        purpose_(purpose),
        report_(report),
        library_(with_limits(setup.concrete(), recording, setup.what_if)) {}

  void run() {
    const std::optional<std::uint64_t> cycles = setup_.what_if.cycles;
    if (cycles && forecast().cycles() == nullptr) throw InputError(no_repeating_part);
    if (purpose_ != Purpose::what_if && trace_.census.unusual_outcomes) explain_exhaustion();
    explain_arguments();
    if (purpose_ != Purpose::what_if) explain_crashes();
    // Calls that are missing may have released or received anything.
    if (std::ranges::any_of(trace_.gaps, &Gap::hole)) return;
    if (purpose_ == Purpose::check) predict();
    const bool looks_ahead = cycles || !setup_.what_if.limits.empty() || connects_jobs(trace_);
    if (looks_ahead) look_ahead();
    add_leaks();
    if (looks_ahead) add_notes();
  }

 private:
  const Forecast& forecast() {
    if (!forecast_) forecast_.emplace(trace_, setup_, library_);
    return *forecast_;
  }

  // What did happen is the recorded library's doing, whichever was named.
  const Forecast& recorded_forecast() {
    if (was_recorded_on(library_, setup_)) return forecast();
    if (!recorded_forecast_)
      recorded_forecast_.emplace(trace_, setup_, with_limits(setup_.recorded, trace_, setup_.what_if));
    return *recorded_forecast_;
  }

  bool has_error(Kind kind) const {
    return std::ranges::any_of(report_.findings,
                               [&](const Finding& one) { return one.kind == kind && one.severity == Severity::error; });
  }

  void explain_exhaustion() {
    if (!has_failed_acquisition(trace_)) return;
    for (Finding& finding : explain_failed_acquisitions(recorded_forecast(), setup_))
      supersede(trace_, report_, std::move(finding));
  }

  void explain_arguments() {
    for (Finding& finding : describe_spawn_entries(trace_)) supersede(trace_, report_, std::move(finding));
    const Library& judge = purpose_ == Purpose::what_if ? library_ : setup_.recorded;
    for (Finding& finding : describe_refusals(trace_, judge, report_)) supersede(trace_, report_, std::move(finding));
  }

  void explain_crashes() {
    for (Finding& crash : report_.findings) {
      if (crash.kind != Kind::crash || crash.blame != Blame::unknown ||
          crash.sites.front().event.thread == ThreadId::none)
        continue;
      blame_crash(crash, trace_, setup_);
      const Call call = trace_[crash.sites.front().event].call;
      const bool handles_objects =
          semantics(call.function).makes != Object::none || semantics(call.function).frees != Object::none;
      if (connects_jobs(trace_) || handles_objects) place_crash(crash, recorded_forecast());
    }
  }

  void predict() {
    const Program program(trace_, setup_.scale());
    Report predicted;
    RunAudit run(program, setup_);
    run.rehearse();
    run.add_findings(predicted);
    for (Finding& finding : predicted.findings) {
      const bool too_late = finding.first_failing_cycle > setup_.what_if.cycles.value_or(UINT64_MAX);
      if (!too_late && !has_error(finding.kind)) report_.findings.push_back(std::move(finding));
    }
  }

  void look_ahead() {
    const Cycles* cycles = forecast().cycles();
    const bool simulated = purpose_ == Purpose::what_if && setup_.what_if.cycles;
    if (cycles != nullptr && !simulated && !has_error(Kind::exhaustion) && !has_error(Kind::crash)) {
      add_forecasts(forecast(), setup_, report_);
      if (auto finding = setup_.what_if.cycles ? foretell_high_tags(trace_, *cycles, setup_) : std::nullopt)
        add_finding(report_, *std::move(finding));
    }
    for (Finding& finding : report_.findings) {
      const bool blames_library =
          finding.blame == Blame::library && finding.kind != Kind::crash && finding.first_failing_cycle;
      if (blames_library && is_balanced(forecast()))
        finding.notes.insert(finding.notes.begin(), "the cycles are balanced: each releases what it acquires");
    }
  }

  void add_leaks() {
    const std::optional<std::uint64_t> asked = setup_.what_if.cycles;
    for (const Leak& leak : find_leaks(trace_, asked ? 2 : 3)) {
      const Unreleased& unreleased = leak.by_process[leak.growth ? leak.growth->unreleased : 0];
      const bool in_cycles = leak.growth && forecast().cycle_of(unreleased.made[unreleased.made.size() / 2]);
      const double stretch =
          in_cycles && asked ? static_cast<double>(*asked) / static_cast<double>(forecast().cycles()->count()) : 1;
      Finding finding = describe_leak(trace_, leak, stretch);
      // What a run held when it ran out may have been meant for release, and the exhaustion names it already.
      if (finding.severity == Severity::warning && !finalize_of(trace_, unreleased.process) &&
          has_error(Kind::exhaustion))
        continue;
      if (is_missed_free(trace_, report_, finding)) continue;
      if (in_cycles) add_outlook(finding, leak.holding, unreleased.process);
      report_.findings.push_back(std::move(finding));
    }
  }

  void add_outlook(Finding& leak, Holding holding, ProcessId process) {
    const auto concerns = [&](const Shortage& shortage) {
      return shortage.demand.account == Account{Scope::process, raw(process)} &&
             shortage.ceiling.supply().costs[holding] > 0;
    };
    add_failing_cycles(leak, forecast(), concerns);
    for (const Shortage& shortage : forecast().shortages()) {
      const bool is_drawn = concerns(shortage) && shortage.ceiling.library == &forecast().library() &&
                            shortage.cycle == leak.first_failing_cycle;
      if (is_drawn && shortage.ceiling.supply().costs[holding] == 1) leak.growth->ceiling = shortage.ceiling.limit();
    }
    std::ranges::copy(describe_measured_growth(forecast(), setup_, process), std::back_inserter(leak.notes));
  }

  // What a finding has said of the cycles is not said again.
  void add_notes() {
    const auto has_forecast = [](const Finding& finding) {
      return finding.first_failing_cycle || finding.growth || finding.kind == Kind::crash;
    };
    const auto is_growing_leak = [](const Finding& finding) { return finding.kind == Kind::leak && finding.growth; };
    if (std::ranges::none_of(report_.findings, has_forecast))
      std::ranges::copy(describe_forecast(forecast()), std::back_inserter(report_.notes));
    if (std::ranges::none_of(report_.findings, is_growing_leak)) {
      std::ranges::copy(describe_measured_growth(forecast(), setup_), std::back_inserter(report_.notes));
    }
  }

  const Trace& trace_;
  const Setup& setup_;
  Purpose purpose_;
  Report& report_;
  Library library_;
  std::optional<Forecast> forecast_;
  std::optional<Forecast> recorded_forecast_;
};

}  // namespace

void audit(const Trace& recording, const Setup& setup, Purpose purpose, Report& report) {
  Audit(recording, setup, purpose, report).run();
  std::ranges::stable_sort(report.findings, std::greater(), &Finding::severity);
}

}  // namespace mpirewind
