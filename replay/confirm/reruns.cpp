#include "replay/confirm/reruns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>

#include "replay/analysis/explain.hpp"
#include "replay/tasks/check.hpp"
#include "traces/quantity.hpp"

namespace mpirewind {
namespace {

// A refuted race often comes back mirrored in the trace of the run that refuted it.
constexpr int hearings_per_cause = 2;
// The trace of a rerun is mostly the first one again.
constexpr std::uint64_t rerun_budget = 5'000'000;

constexpr const char* unsettled_mark = "not settled: ";

std::optional<ForcedRunPlan> forecast_of(const Finding& finding) {
  const bool is_settled = finding.evidence == Evidence::observed || finding.evidence == Evidence::confirmed;
  if (is_settled || finding.witness_text.empty()) return std::nullopt;
  ForcedRunPlan forecast = parse_forecast(finding.witness_text, "witness");
  return forecast.plan.empty() ? std::nullopt : std::optional(std::move(forecast));
}

// A foretold finding says more than that of the run which confirms it, as it has a witness and thresholds.
Finding borne_out(Finding foretold, const Finding& met) {
  foretold.evidence = Evidence::confirmed;
  foretold.severity = Severity::error;
  foretold.basis = met.basis;
  std::erase_if(foretold.notes, [](const std::string& note) { return note.starts_with(unsettled_mark); });
  return foretold;
}

class Trial {
 public:
  Trial(const Request& request, RealProgram& program, std::uint32_t reruns_max)
      : request_(request), program_(program), reruns_max_(reruns_max) {}

  Report run(const Trace& first) {
    std::vector<ForcedRunPlan> leads;
    report_ = check(first, request_, leads);
    if (first.launcher_status != 0) return std::move(report_);
    take_in(std::exchange(report_.findings, {}), std::move(leads));
    while (summary().reruns < reruns_max_ && !interrupted_ && (!suspects_.empty() || wants_leads())) {
      suspects_.empty() ? follow_next_lead() : hear_next_suspect();
    }
    for (Finding& suspect : suspects_) leave_unsettled(std::move(suspect), "no rerun was left for it");
    if (interrupted_) report_.doubts.emplace_back("the reruns were interrupted");
    if (wants_leads())
      report_.notes.push_back(format_count(leads_.size(), "lead was", "leads were") +
                              " not followed; --reruns allows more");
    std::stable_sort(report_.findings.begin(), report_.findings.end(), is_stronger);
    return std::move(report_);
  }

 private:
  SearchSummary& summary() { return report_.search.value(); }

  // Once the program is known to fail, or has had to be cut off, looking further is not worth more runs of it.
  bool wants_leads() const {
    return !leads_.empty() && !cut_off_ &&
           std::none_of(report_.findings.begin(), report_.findings.end(),
                        [](const Finding& finding) { return finding.evidence == Evidence::confirmed; });
  }

  bool is_known(const Finding& finding) const {
    const auto is_same = [&](const Finding& known) { return share_cause(known, finding); };
    const auto is_proven = [&](const Finding& known) { return is_same(known) && !forecast_of(known); };
    return std::any_of(report_.findings.begin(), report_.findings.end(), is_proven) ||
           std::any_of(suspects_.begin(), suspects_.end(), is_same);
  }

  void take_in(std::vector<Finding> findings, std::vector<ForcedRunPlan> leads) {
    for (Finding& finding : findings) {
      if (!forecast_of(finding)) {
        report_.findings.push_back(std::move(finding));
      } else if (!is_known(finding) && hearings_[cause_of(finding)] < hearings_per_cause) {
        suspects_.push_back(std::move(finding));
      }
    }
    for (ForcedRunPlan& lead : leads) {
      if (stories_.insert(lead.story).second) leads_.push_back(std::move(lead));
    }
  }

  std::optional<ForcedRun> rerun(const ForcedRunPlan& forecast) {
    std::optional<ForcedRun> run = program_.run(forecast);
    interrupted_ = !run;
    cut_off_ |= run && run->cut_off;
    summary().reruns += run ? 1 : 0;
    return run;
  }

  void hear_next_suspect() {
    const ForcedRunPlan forecast = forecast_of(suspects_.front()).value();
    const std::optional<ForcedRun> run = rerun(forecast);
    if (!run) return;
    Finding suspect = std::move(suspects_.front());
    suspects_.pop_front();
    ++hearings_[cause_of(suspect)];
    ForcedRunJudgement hearing = hear(forecast, *run);
    if (hearing.ruling == Confirmation::confirmed) {
      hearing.failures.front() = borne_out(std::move(suspect), hearing.failures.front());
    } else if (hearing.ruling == Confirmation::refuted) {
      std::erase_if(report_.findings,
                    [&](const Finding& old) { return share_cause(old, suspect) && forecast_of(old); });
      if (refuted_.insert(cause_of(suspect)).second) ++summary().refuted;
    } else {
      hearings_[cause_of(suspect)] = hearings_per_cause;
      leave_unsettled(std::move(suspect), "the real program was forced this way, but " + hearing.reason);
    }
    learn_from(*run, forecast, std::move(hearing.failures));
  }

  void follow_next_lead() {
    const std::optional<ForcedRun> run = rerun(leads_.front());
    if (!run) return;
    const ForcedRunPlan lead = std::move(leads_.front());
    leads_.pop_front();
    learn_from(*run, lead, hear(lead, *run).failures);
  }

  void leave_unsettled(Finding suspect, const std::string& why) {
    if (refuted_.contains(cause_of(suspect))) return;
    suspect.notes.push_back(unsettled_mark + why);
    add_finding(report_, std::move(suspect));
  }

  void learn_from(const ForcedRun& run, const ForcedRunPlan& forecast, std::vector<Finding> failures) {
    if (run.status != 0 && failures.empty()) {
      const std::string end = run.status ? fmt::format("exited with status {}", *run.status) : "did not finish";
      report_.doubts.push_back(fmt::format("the program {} in the rerun that is recorded in {}{}{}", end, run.recording,
                                           forecast.story.empty() ? "" : ", when ",
                                           fmt::join(forecast.story, ", and ")));
    }
    for (Finding& failure : failures) {
      const auto foretold = std::find_if(report_.findings.begin(), report_.findings.end(), [&](const Finding& open) {
        return share_cause(open, failure) && forecast_of(open);
      });
      add_finding(report_, foretold == report_.findings.end() ? std::move(failure) : borne_out(*foretold, failure));
    }
    std::erase_if(suspects_, [&](const Finding& suspect) {
      return std::any_of(report_.findings.begin(), report_.findings.end(), [&](const Finding& known) {
        return share_cause(known, suspect) && known.evidence == Evidence::confirmed;
      });
    });
    // What could not be settled any more is not worth finding.
    if (run.status == 0 && summary().reruns < reruns_max_) search_further(run);
  }

  void search_further(const ForcedRun& run) {
    Request request = request_;
    request.search.budget = request.search.budget.value_or(rerun_budget);
    std::vector<ForcedRunPlan> leads;
    Report further = check(run.trace, request, leads);
    summary().schedules += further.search->schedules;
    summary().steps += further.search->steps;
    std::erase_if(further.findings, [](const Finding& finding) { return !forecast_of(finding); });
    for (Finding& finding : further.findings) finding.recording = run.recording;
    take_in(std::move(further.findings), std::move(leads));
  }

  const Request& request_;
  RealProgram& program_;
  std::uint32_t reruns_max_;
  Report report_;
  std::deque<Finding> suspects_;
  std::deque<ForcedRunPlan> leads_;
  std::map<std::string, int> hearings_;  // by cause
  std::set<std::string> refuted_;
  std::set<std::vector<std::string>> stories_;
  bool interrupted_ = false;
  bool cut_off_ = false;
};

}  // namespace

Report check_with_reruns(const Trace& first, const Request& request, RealProgram& program, std::uint32_t reruns_max) {
  return Trial(request, program, reruns_max).run(first);
}

}  // namespace mpirewind
