#include "tools/job/fault_trials.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "models/faults/fault.hpp"
#include "models/faults/real_faults.hpp"
#include "replay/faults/injections.hpp"
#include "replay/tasks/simulation.hpp"
#include "tools/job/rerun_allowance.hpp"
#include "traces/first_calls.hpp"
#include "traces/last_calls.hpp"
#include "traces/log/plan.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

class FaultTrier {
 public:
  FaultTrier(const Program& first, const Request& request, RealProgram& program, const RerunLimits& limits)
      : first_(first), specs_(fault_specs_of(request.what_if)), request_(request), program_(program), limits_(limits) {
    request_.search = request_.search.started();
    request_.what_if.faults.clear();
    request_.what_if.fault_file.reset();
  }

  Assessment run() && {
    plan_trials();
    RerunLimits limits = limits_;
    if (limits.count) *limits.count -= std::min<std::size_t>(*limits.count, waiting_.size());
    result_ = check_with_reruns(first_, with_simulated_faults(), program_, limits);
    fails_anyway_ = std::ranges::any_of(result_.diagnoses, [](const Diagnosis& one) {
      return one.severity == Severity::error && one.story.faults.empty();
    });
    take_witnesses();
    bool goes_on = first_.trace().launcher_status == 0;
    for (Attempt& attempt : waiting_) {
      goes_on = goes_on && reruns_left() != 0U && !request_.search.is_out_of_time() && make(attempt);
      untried_ += goes_on ? 0 : 1;
      if (attempt.foretold) result_.add(*std::move(attempt.foretold));
    }
    sum_up();
    return std::move(result_);
  }

 private:
  struct Attempt {
    FaultTrials::Trial trial;
    std::optional<Diagnosis> foretold;  // by a replay, until the real program has answered for it
  };

  void plan_trial(std::vector<std::string> faults, const std::vector<FaultSpec>& more, std::string place = {}) {
    for (const FaultSpec& spec : more) faults.push_back(spec.text());
    waiting_.push_back({{std::move(faults), std::move(place)}});
  }

  // Each fault that leaves something open gets runs of its own, so that one which ends the job hides no other.
  void plan_trials() {
    const Trace& trace = first_.trace();
    std::vector<FaultSpec> definite;
    std::ranges::copy_if(specs_, std::back_inserter(definite), needs_no_trace);
    std::vector<std::string> in_all;
    for (const PlannedFault& fault : plan_faults(definite)) in_all.push_back(fault.spec);
    Random random(request_.what_if.seed.value_or(0));
    const auto draw = [&](FaultSpec spec) {
      spec.erase("probability");
      return draw_faults({std::move(spec)}, trace, Placement::recorded(trace), random);
    };
    for (const FaultSpec& spec : specs_) {
      if (why_only_simulated(spec) || needs_no_trace(spec)) continue;
      if (!stands_for_each_site(spec)) {
        plan_trial(in_all, draw(spec));
        continue;
      }
      const std::vector<EventRef> sites = sites_for(spec, trace);
      without_target_ += sites.empty() ? 1 : 0;
      for (const EventRef site : sites) plan_trial(in_all, draw(aimed_at(spec, trace, site)), place_key(trace, site));
    }
    if (waiting_.empty() && !in_all.empty()) plan_trial(in_all, {});
  }

  Request with_simulated_faults() const {
    std::vector<FaultSpec> simulated = specs_;
    std::erase_if(simulated, stands_for_each_site);
    Request request = request_;
    if (std::ranges::all_of(simulated, needs_no_trace)) return request;
    for (const FaultSpec& spec : simulated) request.what_if.faults.push_back(spec.text());
    return request;
  }

  void take_witnesses() {
    for (Diagnosis& one : std::exchange(result_.diagnoses, {})) {
      if (!one.plan.tries_faults) {
        result_.add(std::move(one));
        continue;
      }
      std::vector<std::string> faults;
      for (const FaultSpec& fault : faults_in_plan(one.plan.text)) faults.push_back(fault.text());
      const auto is_same = [&](const Attempt& other) { return other.trial.faults == faults && !other.foretold; };
      const auto same = std::ranges::find_if(waiting_, is_same);
      (same != waiting_.end() ? *same : waiting_.emplace_back(Attempt{{faults}})).foretold = std::move(one);
    }
  }

  Coverage& coverage() { return result_.search.value(); }
  std::optional<std::uint32_t> reruns_left() {
    if (!limits_.count) return std::nullopt;
    return *limits_.count - std::min<std::uint64_t>(*limits_.count, coverage().reruns);
  }

  // False if the user has asked to stop.
  bool make(Attempt& attempt) {
    FaultTrials::Trial& trial = attempt.trial;
    const ForcedRunPlan plan{.text = force_plan_text({.faults = trial.faults}, first_.trace()), .tries_faults = true};
    const Story story{.program = first_, .faults = trial.faults};
    RerunAllowance allowance({.count = 1, .first_took = limits_.first_took}, request_.search.deadline);
    const std::optional<ForcedRun> run = program_.run({plan, story, nullptr, allowance.begin_rerun()});
    if (!run) return false;
    ++coverage().reruns;
    const bool is_whole = !run->cut_off && !run->program.trace().processes.empty();
    trial.end = is_whole ? learn_from(*run) : FaultTrials::End::unknown;
    if (trial.end == FaultTrials::End::unknown && (!is_whole || run->status != 0))
      result_.failed_reruns.push_back({run->recording, run->status, story});
    if (is_whole && !trial.place.empty() && !has_hit_its_place(run->program.trace(), trial)) {
      trial.place.clear();
      ++untried_;
    }
    if (trial.end != FaultTrials::End::unknown && attempt.foretold && attempt.foretold->blame == Blame::fault)
      attempt.foretold.reset();
    made_.all.push_back(trial);
    return true;
  }

  // Another run may reach its sites in another order. A pause that passes leaves no mark on its call.
  static bool has_hit_its_place(const Trace& trace, const FaultTrials::Trial& trial) {
    const FaultSpec aimed = parse_fault(trial.faults.back());
    const auto injection = std::ranges::find(trace.injections, aimed.text(), &Injection::fault);
    if (injection == trace.injections.end() || injection->struck.empty()) return false;
    const auto is_there = [&](EventRef call) { return place_key(trace, call) == trial.place; };
    if (fails_call(aimed.kind))
      return std::ranges::any_of(calls_where(trace, injection->struck.front(), was_made_to_fail), is_there);
    const std::optional<EventRef> last = fatal_call(trace, injection->struck.front());
    return aimed.get("for") || (last && is_there(*last));
  }

  // Checks the path that the faults led into, as a first run is checked.
  FaultTrials::End learn_from(const ForcedRun& run) {
    Request request = request_;
    request.search.budget = std::min(request.search.budget.value_or(UINT64_MAX), rerun_budget);
    RerunLimits limits = limits_;
    limits.count = fails_anyway_ || !run.status ? 0 : reruns_left();
    limits.follows_leads = waiting_.size() == 1;
    Assessment found = check_with_reruns(run.program, request, program_, limits);
    const Coverage& theirs = found.search.value();
    coverage().schedules += theirs.schedules;
    coverage().steps += theirs.steps;
    coverage().baseline_steps += theirs.baseline_steps;
    coverage().reruns += theirs.reruns;
    coverage().refuted += theirs.refuted;
    coverage().samples_faults = true;

    const Trace& trace = run.program.trace();
    bool is_unsure = !found.failed_reruns.empty() || !was_struck(trace);
    for (const Injection& injection : trace.injections) {
      if (!injection.struck.empty()) struck_.insert(injection.fault);
    }
    for (Doubt& doubt : found.doubts) is_unsure |= take_doubt(std::move(doubt));
    std::ranges::move(found.failed_reruns, std::back_inserter(result_.failed_reruns));
    bool has_failed = false;
    for (Diagnosis& one : found.diagnoses) {
      if (one.recording.empty()) one.recording = run.recording;
      const bool is_error = one.severity == Severity::error;
      has_failed |= take_diagnosis(std::move(one)) && is_error;
    }
    using enum FaultTrials::End;
    return has_failed ? fails : is_unsure || !run.status ? unknown : run.status == 0 ? finishes : aborts;
  }

  // True if it is about how the run ended.
  bool take_doubt(Doubt doubt) {
    if (doubt.why == Doubt::Why::fault_never_struck) {
      idle_.try_emplace(doubt.program.trace().injections[doubt.count].fault, doubt);
      return false;
    }
    doubt.under_faults = true;
    if (std::ranges::count(result_.doubts, doubt.why, &Doubt::why) == 0) result_.doubts.push_back(std::move(doubt));
    return true;
  }

  // False for what the program does without faults too, and for what only says that it ended.
  bool take_diagnosis(Diagnosis found) {
    if (found.blame == Blame::fault && found.severity != Severity::error) return false;
    const auto same =
        std::ranges::find_if(result_.diagnoses, [&](const Diagnosis& one) { return share_cause(one, found); });
    if (same == result_.diagnoses.end()) return result_.add(std::move(found)), true;
    const bool needs_faults = !same->trace().injections.empty();
    if (is_stronger(found, *same)) return *same = std::move(found), true;
    for (const Remark& remark : found.remarks) {
      if (needs_faults && is_one_of<AfterFault>(remark)) same->remarks.push_back(remark);
    }
    return needs_faults || found.evidence == Evidence::confirmed;
  }

  void sum_up() {
    for (auto& [fault, doubt] : idle_) {
      if (!struck_.contains(fault)) result_.doubts.push_back(std::move(doubt));
    }
    std::vector<std::string> never_fired;
    for (const Note& note : result_.notes) {
      if (const auto* sample = std::get_if<FaultSample>(&note)) never_fired = sample->never_fired;
    }
    for (const FaultSpec& spec : specs_) {
      const std::optional<std::string> cause = why_only_simulated(spec);
      if (!cause) continue;
      result_.notes.emplace_back(OnlySimulated{spec.text(), *cause});
      without_target_ += std::ranges::count(never_fired, spec.text()) > 0 ? 1 : 0;
    }
    if (without_target_ > 0) result_.doubt(Doubt::Why::faults_left_out).count = without_target_;
    if (untried_ > 0) result_.doubt(Doubt::Why::fault_sites_untried).count = untried_;
    if (!made_.all.empty()) result_.notes.emplace_back(std::move(made_));
    std::ranges::stable_sort(result_.diagnoses, is_stronger);
  }

  const Program& first_;
  std::vector<FaultSpec> specs_;
  Request request_;  // without them
  RealProgram& program_;
  RerunLimits limits_;
  Assessment result_;
  bool fails_anyway_ = false;
  std::vector<Attempt> waiting_;
  FaultTrials made_;
  std::set<std::string> struck_;       // in any run
  std::map<std::string, Doubt> idle_;  // in some run
  std::size_t untried_ = 0;
  std::size_t without_target_ = 0;
};

}  // namespace

Assessment check_with_faults(const Program& first, const Request& request, RealProgram& program,
                             const RerunLimits& limits) {
  if (request.what_if.faults.empty() && !request.what_if.fault_file)
    return check_with_reruns(first, request, program, limits);
  return FaultTrier(first, request, program, limits).run();
}

}  // namespace mpirewind
