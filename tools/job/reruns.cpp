#include "tools/job/reruns.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "replay/tasks/check.hpp"
#include "sim/program/hash.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

// A refuted race often comes back mirrored in the trace of the run that refuted it.
constexpr int attempts_per_cause = 2;
// The trace of a rerun is mostly the first one again.
constexpr std::uint64_t rerun_budget = 5'000'000;

// Whether a forced run could settle it.
bool is_open(const Diagnosis& one) {
  return strength_of(one.evidence) < strength_of(Evidence::confirmed) && !one.plan.text.empty();
}

// A foretold diagnosis says more than that of the run which confirms it, as it has a witness and thresholds.
Diagnosis borne_out(Diagnosis foretold) {
  foretold.evidence = Evidence::confirmed;
  foretold.severity = Severity::error;
  foretold.basis = Grounds::forced_run;
  std::erase_if(foretold.remarks, [](const Remark& remark) { return is_one_of<Unsettled>(remark); });
  return foretold;
}

// Equal for the same changes in any recording of the program.
std::uint64_t key_of(const Story& story) {
  std::uint64_t key = hash_of(story.more_steps, story.otherwise);
  for (const Story::Step& step : story.steps) {
    const EventRef event = step.choice.event;
    key = hash_of(key, story.program.process_of(event.thread),
                  std::hash<std::string>()(place_key(story.program.trace(), event)), step.visit, step.choice.freedom,
                  step.choice.answer, step.recorded);
  }
  return key;
}

class RerunScheduler {
 public:
  RerunScheduler(const Request& request, RealProgram& program, std::uint32_t reruns_max)
      : request_(request), program_(program), reruns_max_(reruns_max) {}

  Assessment run(const Program& first) && {
    std::vector<Lead> leads;
    result_ = check(first, request_, &leads);
    if (first.trace().launcher_status != 0) return std::move(result_);
    take_in(std::exchange(result_.diagnoses, {}), std::move(leads));
    while (coverage().reruns < reruns_max_ && !interrupted_ && (!suspects_.empty() || wants_leads()))
      suspects_.empty() ? follow_next_lead() : settle_next_suspect();
    for (Diagnosis& suspect : suspects_) leave_unsettled(std::move(suspect), {});
    if (interrupted_) result_.doubt(Doubt::Why::reruns_interrupted);
    if (wants_leads()) result_.notes.emplace_back(LeadsLeft{leads_.size()});
    std::ranges::stable_sort(result_.diagnoses, is_stronger);
    return std::move(result_);
  }

 private:
  Coverage& coverage() { return result_.search.value(); }

  // Once the program is known to fail, or has had to be cut off, looking further is not worth more runs of it.
  bool wants_leads() const {
    return !leads_.empty() && !cut_off_ &&
           std::ranges::count(result_.diagnoses, Evidence::confirmed, &Diagnosis::evidence) == 0;
  }

  Diagnosis* find_same(const Diagnosis& wanted) {
    const auto same =
        std::ranges::find_if(result_.diagnoses, [&](const Diagnosis& one) { return share_cause(one, wanted); });
    return same == result_.diagnoses.end() ? nullptr : &*same;
  }

  // Diagnoses of different recordings have only their lines in common, which is all that this goes by.
  void keep_stronger(Diagnosis diagnosis) {
    Diagnosis* same = find_same(diagnosis);
    if (same == nullptr) return result_.add(std::move(diagnosis));
    if (is_stronger(diagnosis, *same)) *same = std::move(diagnosis);
  }

  void take_in(std::vector<Diagnosis> diagnoses, std::vector<Lead> leads) {
    for (Diagnosis& found : diagnoses) {
      const Diagnosis* same = find_same(found);
      const bool is_known =
          (same != nullptr && !is_open(*same)) ||
          std::ranges::any_of(suspects_, [&](const Diagnosis& one) { return share_cause(one, found); });
      if (!is_open(found)) {
        result_.add(std::move(found));
      } else if (!is_known && attempts_[cause_key(found)] < attempts_per_cause) {
        suspects_.push_back(std::move(found));
      }
    }
    for (Lead& lead : leads) {
      if (stories_.insert(key_of(lead.story)).second) leads_.push_back(std::move(lead));
    }
  }

  std::optional<ForcedRun> rerun(const Lead& way, const Diagnosis* suspected) {
    std::optional<ForcedRun> run = program_.run(way, suspected);
    interrupted_ = !run;
    cut_off_ |= run && run->cut_off;
    coverage().reruns += run ? 1 : 0;
    return run;
  }

  void settle_next_suspect() {
    const Lead way{suspects_.front().plan, suspects_.front().story};
    const std::optional<ForcedRun> run = rerun(way, &suspects_.front());
    if (!run) return;
    Diagnosis suspect = std::move(suspects_.front());
    suspects_.pop_front();
    int& attempts = ++attempts_[cause_key(suspect)];
    Confirmation confirmation = judge_forced_run(way.plan, *run);
    if (confirmation.confirmed) {
      confirmation.failures.front() = borne_out(std::move(suspect));
    } else if (confirmation.unsettled) {
      attempts = attempts_per_cause;
      leave_unsettled(std::move(suspect), *confirmation.unsettled);
    } else {
      std::erase_if(result_.diagnoses, [&](const Diagnosis& old) { return share_cause(old, suspect) && is_open(old); });
      if (refuted_.insert(cause_key(suspect)).second) ++coverage().refuted;
    }
    learn_from(*run, way.story, std::move(confirmation.failures));
  }

  void follow_next_lead() {
    const std::optional<ForcedRun> run = rerun(leads_.front(), nullptr);
    if (!run) return;
    const Lead lead = std::move(leads_.front());
    leads_.pop_front();
    learn_from(*run, lead.story, judge_forced_run(lead.plan, *run).failures);
  }

  void leave_unsettled(Diagnosis suspect, Unsettled why) {
    if (refuted_.contains(cause_key(suspect))) return;
    suspect.remarks.emplace_back(why);
    keep_stronger(std::move(suspect));
  }

  void learn_from(const ForcedRun& run, const Story& story, std::vector<Diagnosis> failures) {
    if (run.status != 0 && failures.empty()) result_.failed_reruns.push_back({run.recording, run.status, story});
    for (Diagnosis& failure : failures) {
      failure.story = story;
      std::erase_if(suspects_, [&](const Diagnosis& suspect) { return share_cause(failure, suspect); });
      const Diagnosis* foretold = find_same(failure);
      keep_stronger(foretold != nullptr && is_open(*foretold) ? borne_out(*foretold) : std::move(failure));
    }
    // What could not be settled any more is not worth finding.
    if (run.status == 0 && coverage().reruns < reruns_max_) search_further(run);
  }

  void search_further(const ForcedRun& run) {
    Request request = request_;
    request.search.budget = request.search.budget.value_or(rerun_budget);
    std::vector<Lead> leads;
    Assessment further = check(run.program, request, &leads);
    coverage().schedules += further.search->schedules;
    coverage().steps += further.search->steps;
    std::erase_if(further.diagnoses, std::not_fn(is_open));
    for (Diagnosis& found : further.diagnoses) found.recording = run.recording;
    take_in(std::move(further.diagnoses), std::move(leads));
  }

  const Request& request_;
  RealProgram& program_;
  std::uint32_t reruns_max_;
  Assessment result_;
  std::deque<Diagnosis> suspects_;
  std::deque<Lead> leads_;
  std::map<std::string, int> attempts_;  // by cause
  std::set<std::string> refuted_;
  std::set<std::uint64_t> stories_;
  bool interrupted_ = false;
  bool cut_off_ = false;
};

}  // namespace

Assessment check_with_reruns(const Program& first, const Request& request, RealProgram& program,
                             std::uint32_t reruns_max) {
  return RerunScheduler(request, program, reruns_max).run(first);
}

}  // namespace mpirewind
