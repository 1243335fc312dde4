#include "tools/job/reruns.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "replay/confirm/leads.hpp"
#include "replay/faults/injections.hpp"
#include "replay/tasks/check.hpp"
#include "tools/job/rerun_allowance.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

// A refuted race often comes back mirrored in the trace of the run that refuted it.
constexpr int attempts_per_cause = 2;
// Of --budget and --time-limit. The rest is for the reruns.
constexpr std::uint32_t first_search_eighths = 4;

// Whether a forced run could settle it. What needs a fault is left to check_with_faults().
bool is_open(const Diagnosis& one) {
  return strength_of(one.evidence) < strength_of(Evidence::confirmed) && !one.plan.text.empty() &&
         !one.plan.tries_faults;
}

// A foretold diagnosis says more than that of the run which confirms it, as it has a witness and thresholds.
Diagnosis borne_out(Diagnosis foretold) {
  foretold.evidence = Evidence::confirmed;
  foretold.severity = Severity::error;
  foretold.basis = Grounds::forced_run;
  std::erase_if(foretold.remarks, [](const Remark& remark) { return is_one_of<Unsettled>(remark); });
  return foretold;
}

class RerunScheduler {
 public:
  RerunScheduler(Request request, RealProgram& program, const RerunLimits& limits)
      : request_(std::move(request)), program_(program), limits_(limits) {
    request_.search = request_.search.started();
  }

  Assessment run(const Program& first) && {
    std::vector<Lead> leads;
    Request request = request_;
    request.search.require_complete = false;
    if (limits_.count != 0U) request.search = request.search.part(first_search_eighths);
    result_ = check(first, request, &leads);
    for (Diagnosis& one : result_.diagnoses) {
      const bool happened =
          one.evidence == Evidence::observed && is_one_of<HangCause, MisfitCause, FaultCause>(one.cause);
      if (happened && was_struck(first.trace())) one.evidence = Evidence::confirmed;
    }
    allowance_.emplace(limits_, request_.search.deadline);
    if (first.trace().launcher_status == 0) settle(std::move(leads));
    if (wants_buffers()) check_buffers(first);
    if (request_.search.require_complete && !coverage().is_complete()) result_.doubt(Doubt::Why::search_incomplete);
    return std::move(result_);
  }

 private:
  Coverage& coverage() { return result_.search.value(); }

  void settle(std::vector<Lead> leads) {
    take_in(std::exchange(result_.diagnoses, {}), std::move(leads));
    while (!interrupted_ && (!suspects_.empty() || wants_leads()) && allowance_->allows(suspects_.empty()))
      suspects_.empty() ? follow_leads() : settle_next_suspect();
    for (Diagnosis& suspect : suspects_) leave_unsettled(std::move(suspect), {});
    if (interrupted_) result_.doubt(Doubt::Why::reruns_interrupted);
    if (wants_leads())
      result_.notes.emplace_back(
          LeadsLeft{leads_.size(), allowance_->has_time(true) ? std::nullopt : allowance_->time_for_leads()});
    std::erase_if(coverage().leads, [&](const BranchName& branch) { return shown_.contains(branch); });
    std::ranges::stable_sort(result_.diagnoses, is_stronger);
  }

  // Once the program is known to fail, or has had to be cut off, looking further is not worth more runs of it.
  bool wants_leads() const {
    return limits_.follows_leads && !leads_.empty() && !cut_off_ &&
           std::ranges::count(result_.diagnoses, Evidence::confirmed, &Diagnosis::evidence) == 0;
  }

  static bool is_buffers_note(const Note& note) { return is_one_of<UncheckedBuffers>(note); }
  static bool asks_for_buffers(const Note& note) {
    return is_buffers_note(note) && std::get<UncheckedBuffers>(note).why == UncheckedBuffers::Why::not_asked;
  }

  // A crash may come of a buffer. Any other error is enough to go on with.
  bool wants_buffers() const {
    const auto settles_it = [](const Diagnosis& one) {
      return one.severity == Severity::error && one.kind != Kind::crash;
    };
    return limits_.checks_buffers && !interrupted_ && !cut_off_ && allowance_->allows_buffer_check() &&
           std::ranges::any_of(result_.notes, asks_for_buffers) && std::ranges::none_of(result_.diagnoses, settles_it);
  }

  // A program that cannot be run twice ends badly here, so a crash in this run alone is not held against it.
  void check_buffers(const Program& first) {
    const Story story{first};
    const std::optional<ForcedRun> run = program_.run({{}, story, nullptr, allowance_->begin_rerun(), true});
    if (!run) return void(result_.doubt(Doubt::Why::reruns_interrupted));
    ++coverage().reruns;
    Assessment found = run->program.trace().processes.empty() ? Assessment{} : check_recorded_run(run->program);
    bool has_error = false;
    for (Diagnosis& one : found.diagnoses) {
      const bool is_error = one.severity == Severity::error;
      const bool hung = is_error && one.kind == Kind::deadlock && !run->cut_off;
      if (one.kind != Kind::buffer_conflict && !hung) continue;
      has_error |= is_error;
      one.recording = run->recording;
      keep_stronger(std::move(one));
    }
    std::ranges::copy_if(found.doubts, std::back_inserter(result_.doubts),
                         [](const Doubt& doubt) { return doubt.why == Doubt::Why::changed_in_place; });
    if (run->status != 0 && !has_error && first.trace().launcher_status == 0)
      result_.failed_reruns.push_back({run->recording, run->status, story});
    if (run->status && run->program.trace().gaps.empty() && !run->program.trace().processes.empty()) {
      std::erase_if(result_.notes, [](const Note& note) {
        return is_buffers_note(note) && std::get<UncheckedBuffers>(note).why != UncheckedBuffers::Why::other_orders;
      });
      std::ranges::copy_if(found.notes, std::back_inserter(result_.notes), is_buffers_note);
    }
    std::ranges::stable_sort(result_.diagnoses, std::greater(), [](const Diagnosis& one) {
      return one.severity == Severity::error && one.kind == Kind::buffer_conflict;
    });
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
      const BranchName& branch = lead.shows.front();
      const auto is_queued = [&](const Lead& other) { return other.shows.front() == branch; };
      // What the strictest library does has been seen for all polls at once.
      if (lead.story.strictest_library && shown_.contains(branch)) shown_.insert(lead.shows.begin(), lead.shows.end());
      if (!shown_.contains(branch) && tries_[branch] < attempts_per_cause && std::ranges::none_of(leads_, is_queued))
        leads_.push_back(std::move(lead));
    }
  }

  std::optional<ForcedRun> rerun(const ForcedRunPlan& plan, const Story& story, const Diagnosis* suspected) {
    std::optional<ForcedRun> run = program_.run({plan, story, suspected, allowance_->begin_rerun()});
    interrupted_ = !run;
    cut_off_ |= run && run->cut_off;
    coverage().reruns += run ? 1 : 0;
    return run;
  }

  void settle_next_suspect() {
    const ForcedRunPlan plan = suspects_.front().plan;
    const Story story = suspects_.front().story;
    const std::optional<ForcedRun> run = rerun(plan, story, &suspects_.front());
    if (!run) return;
    Diagnosis suspect = std::move(suspects_.front());
    suspects_.pop_front();
    int& attempts = ++attempts_[cause_key(suspect)];
    Confirmation confirmation = judge_forced_run(plan, *run);
    if (confirmation.confirmed) {
      if (suspect.kind == Kind::crossed_message || suspect.kind == Kind::thread_conflict)
        suspect.consequences = std::exchange(confirmation.failures, std::vector<Diagnosis>(1));
      confirmation.failures.front() = borne_out(std::move(suspect));
    } else if (confirmation.unsettled) {
      attempts = attempts_per_cause;
      leave_unsettled(std::move(suspect), *confirmation.unsettled);
    } else {
      std::erase_if(result_.diagnoses, [&](const Diagnosis& old) { return share_cause(old, suspect) && is_open(old); });
      if (plan.may_be_barred && std::ranges::count(run->steps, StepResult::late) > 0) attempts = attempts_per_cause;
      if (refuted_.insert(cause_key(suspect)).second) ++coverage().refuted;
    }
    learn_from(*run, story, std::move(confirmation.failures));
  }

  void follow_leads() {
    ForcedLeads forced = plan_leads(leads_, request_.what_if, allowance_->patience());
    const std::optional<ForcedRun> run = rerun(forced.plan, join_stories(forced.members), nullptr);
    if (!run) return;
    const auto was_unreached = [&](const ForcedLeads::Member& member) {
      return !member.steps.empty() && std::ranges::all_of(member.steps, [&](std::size_t step) {
        return run->steps[step] == StepResult::unreached;
      });
    };
    const bool got_anywhere = !std::ranges::all_of(forced.members, was_unreached);
    // Where the run left the plan for another's sake, a route keeps its place in the queue.
    for (std::size_t nth = forced.members.size(); nth-- > 0;) {
      const ForcedLeads::Member& member = forced.members[nth];
      const Lead& lead = leads_[member.lead];
      if (run->status == 0 && has_shown(*run, member, lead)) shown_.insert(lead.shows.begin(), lead.shows.end());
      if (run->status == 0) judge_thread_order(*run, lead.shows.front());
      if (was_unreached(member) && !lead.route.empty() && (got_anywhere || nth > 0)) continue;
      tries_[lead.shows.front()] += was_unreached(member) ? 1 : attempts_per_cause;
      leads_.erase(leads_.begin() + static_cast<std::ptrdiff_t>(member.lead));
    }
    std::erase_if(leads_, [&](const Lead& lead) { return shown_.contains(lead.shows.front()); });
    if (got_anywhere) std::erase_if(forced.members, was_unreached);
    learn_from(*run, join_stories(forced.members), judge_forced_run(forced.plan, *run).failures);
  }

  void judge_thread_order(const ForcedRun& run, BranchName branch) {
    if (branch.freedom != Freedom::overtake || branch.answer != reversed_if_unlocked) return;
    const Trace& trace = run.program.trace();
    const auto is_still_later = [&](const std::vector<SerialCalls>& pairs) {
      return place_key(trace, pairs.front().later) == branch.place;
    };
    branch.answer = reversed_in_one;
    if (std::ranges::none_of(find_serial_threads(trace), is_still_later)) {
      shown_.insert(branch);
    } else if (std::ranges::count(result_.doubts, Doubt::Why::threads_kept_their_order, &Doubt::why) == 0) {
      result_.doubt(Doubt::Why::threads_kept_their_order);
    }
  }

  // Whether the run went into the lead's branch, or showed that the program keeps out of it.
  static bool has_shown(const ForcedRun& run, const ForcedLeads::Member& member, const Lead& lead) {
    const auto count = [&](StepResult result) {
      return std::ranges::count(member.steps, result, [&](std::size_t step) { return run.steps[step]; });
    };
    if (member.steps.empty()) return lead.story.strictest_library;
    return count(StepResult::taken) == std::ssize(member.steps) ||
           (traits_of(lead.shows.front().freedom).may_be_barred && count(StepResult::late) > 0);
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
    if (run.status == 0) search_further(run);
  }

  void search_further(const ForcedRun& run) {
    Request request = request_;
    const std::optional<std::uint64_t> budget = request_.search.budget;
    request.search.budget =
        std::min(budget ? (*budget - std::min(*budget, coverage().steps - coverage().baseline_steps)) / 2 : UINT64_MAX,
                 rerun_budget);
    request.search.deadline = allowance_->deadline();
    request.search.require_complete = false;
    std::vector<Lead> leads;
    Assessment further = check(run.program, request, &leads);
    const Coverage& theirs = further.search.value();
    coverage().schedules += theirs.schedules;
    coverage().steps += theirs.steps;
    coverage().baseline_steps += theirs.baseline_steps;
    // What a lead has shown is covered only as far as the search of that run goes.
    if (std::ranges::any_of(coverage().leads, [&](const BranchName& branch) { return shown_.contains(branch); })) {
      coverage().places.insert(theirs.places.begin(), theirs.places.end());
      coverage().leads.insert(theirs.leads.begin(), theirs.leads.end());
      coverage().unsearched.insert(theirs.unsearched.begin(), theirs.unsearched.end());
      if (!coverage().shortfall) coverage().shortfall = theirs.shortfall;
    }
    std::erase_if(further.diagnoses, std::not_fn(is_open));
    for (Diagnosis& found : further.diagnoses) found.recording = run.recording;
    take_in(std::move(further.diagnoses), std::move(leads));
  }

  Request request_;
  RealProgram& program_;
  RerunLimits limits_;
  std::optional<RerunAllowance> allowance_;
  Assessment result_;
  std::deque<Diagnosis> suspects_;
  std::deque<Lead> leads_;
  std::map<std::string, int> attempts_;  // by cause
  std::set<std::string> refuted_;
  std::set<BranchName> shown_;
  std::map<BranchName, int> tries_;
  bool interrupted_ = false;
  bool cut_off_ = false;
};

}  // namespace

Assessment check_with_reruns(const Program& first, const Request& request, RealProgram& program,
                             const RerunLimits& limits) {
  return RerunScheduler(request, program, limits).run(first);
}

}  // namespace mpirewind
