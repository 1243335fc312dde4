// From the broken rules of docs/rules.md to diagnoses.
#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "replay/analysis/analyses.hpp"
#include "replay/analysis/rules/checks.hpp"
#include "traces/last_calls.hpp"
#include "traces/place.hpp"

namespace mpirewind {
namespace {

bool may_yet_be_kept(const Trace& trace, const BrokenRule& broken) {
  if (!exists(broken.other) || broken.rule == Rule::finalized_twice) return false;
  const Call deadline = trace.call(broken.other);
  return deadline.outcome == Outcome::unfinished && semantics(deadline.function).action == Action::finalize;
}

Diagnosis diagnose_cases(const Program& program, const std::vector<BrokenRule>& cases) {
  const Trace& trace = program.trace();
  const RuleEntry& entry = entry_for(cases.front().rule);
  const bool survived = std::ranges::all_of(cases, [&](const BrokenRule& one) {
    return survived_refusal(trace, one.call) || (exists(one.other) && survived_refusal(trace, one.other));
  });
  Diagnosis diagnosis{program, entry.kind, survived ? Severity::warning : entry.severity};
  diagnosis.cause = BrokenAtSite{
      cases, std::ranges::all_of(cases, [&](const BrokenRule& one) { return may_yet_be_kept(trace, one); })};
  std::set<EventRef> shown;
  for (const auto part : {&BrokenRule::call, &BrokenRule::other}) {
    for (const BrokenRule& one : cases) {
      if (exists(one.*part) && shown.insert(one.*part).second) diagnosis.add_call(one.*part);
    }
    if (diagnosis.culprits.empty()) diagnosis.culprits = processes_of(trace, std::vector(shown.begin(), shown.end()));
  }
  return diagnosis;
}

// One diagnosis for each rule and line.
void add_broken_rules(const Program& program, const BrokenRules& broken, Assessment& assessment) {
  std::vector<std::vector<BrokenRule>> gathered;
  std::map<std::pair<Rule, std::string>, std::size_t> places;
  for (const BrokenRule& one : broken.all()) {
    // Which of two threads comes second is chance, and a level is one cause at however many lines.
    const RuleEntry& entry = entry_for(one.rule);
    std::string place = place_key(program.trace(), one.call);
    if (entry.kind == Kind::thread_conflict && one.rule != Rule::finalized_elsewhere)
      place = entry.reach == Reach::process ? "" : std::min(place, place_key(program.trace(), one.other));
    const auto [known, is_new] = places.try_emplace({one.rule, place}, gathered.size());
    if (is_new) gathered.emplace_back();
    gathered[known->second].push_back(one);
  }
  for (const std::vector<BrokenRule>& cases : gathered) assessment.add(diagnose_cases(program, cases));
}

// Threads that share a communicator are the likely cause of a mismatch there. True if they have a part in this one.
bool point_at_threads(const std::vector<ThreadsTakeTurns>& shared, Diagnosis& mismatch) {
  const Trace& trace = mismatch.trace();
  for (const InvolvedCall& involved : mismatch.calls) {
    const Call call = trace.call(involved.event);
    const auto turns = std::ranges::find_if(shared, [&](const ThreadsTakeTurns& one) {
      return trace[one.later.thread].process == involved.process && trace.call(one.later).comm == call.comm;
    });
    const bool by_helper = involved.event.thread != trace[involved.process].threads.front();
    if (semantics(call.function).pattern == Pattern::none || (turns == shared.end() && !by_helper)) continue;
    mismatch.remarks.push_back(turns != shared.end() ? Remark(*turns) : HelperThread{involved.process});
    return true;
  }
  return false;
}

// Threads that take turns on a communicator are right if a lock or a join orders them, and the trace shows neither. The
// first thread starts and joins the others, so it is taken to hand over; two of the others are a possible conflict.
void diagnose_turns(const Program& program, const std::vector<ThreadsTakeTurns>& shared, Assessment& assessment) {
  const Trace& trace = program.trace();
  bool told = false;
  for (Diagnosis& one : assessment.diagnoses) {
    const bool is_mismatch =
        (one.kind == Kind::collective_mismatch || one.kind == Kind::type_mismatch) && &one.trace() == &trace;
    told |= one.kind == Kind::thread_conflict || (is_mismatch && point_at_threads(shared, one));
  }
  if (told || shared.empty()) return;
  const auto is_first = [&](EventRef event) {
    return trace[trace[event.thread].process].threads.front() == event.thread;
  };
  const auto siblings = std::ranges::find_if(
      shared, [&](const ThreadsTakeTurns& one) { return !is_first(one.earlier) && !is_first(one.later); });
  if (siblings == shared.end()) return assessment.notes.push_back(shared.front());
  assessment.add(possible_conflict(program, *siblings));
}

class ProcessRules : public Watch {
 public:
  explicit ProcessRules(AnalysisInput& input) : windows_(observe_windows(input.trace(), input.recorded)) {}

  void diagnose(AnalysisInput& input, Assessment& assessment) override {
    const Trace& trace = input.trace();
    BrokenRules broken(trace);
    check_epochs(trace, broken);
    if (windows_ && broken.all().empty()) windows_->check(input.recorded, broken);
    check_requests(trace, broken);
    check_split_collectives(trace, broken);
    check_life_cycle(trace, broken);
    const std::vector<ThreadsTakeTurns> shared = check_threads(trace, broken);
    add_broken_rules(input.program, broken, assessment);
    diagnose_turns(input.program, shared, assessment);
    if (broken.all().empty()) diagnose_epoch_turns(input.program, assessment);
  }

 private:
  std::unique_ptr<WindowRules> windows_;
};

}  // namespace

// The formats of other tools leave out calls that open, close and complete, and the thread level.
std::unique_ptr<Watch> watch_process_rules(AnalysisInput& input) {
  if (!input.trace().blind_spots.empty() || lacks_calls(input.trace())) return nullptr;
  return std::make_unique<ProcessRules>(input);
}

}  // namespace mpirewind
