#include "replay/analysis/rules/consequences.hpp"

#include <algorithm>

#include "replay/analysis/hangs/thread_status.hpp"
#include "replay/analysis/rules/rule_book.hpp"

namespace mpirewind {
namespace {

// Judges the sites that findings have in the processes which broke one rule.
class Suspicion {
 public:
  Suspicion(const Trace& trace, const BrokenRule& broken)
      : trace_(trace), broken_(broken), entry_(entry_for(broken.rule)) {}

  bool explains(const Finding& finding, const Site& site) const {
    if (finding.blame == Blame::fault) return false;
    const Call call = call_of(trace_, site.event);
    switch (finding.kind) {
      case Kind::leak: return entry_.kind == Kind::call_order && made_the_request(call);
      case Kind::invalid_argument: return is_involved(site.event) && call.outcome == Outcome::rejected;
      case Kind::crash:
      case Kind::stall: return !site.victim && explains_failure(finding, site.event, call);
      case Kind::deadlock:
        return entry_.unpairs && !site.victim &&
               (is_deadline(site.event) ? waits_for_the_like(finding) : is_within_reach(site.event, call));
      case Kind::collective_mismatch:
      case Kind::type_mismatch:
      case Kind::truncation:
        if (semantics(call.function).pattern == Pattern::none) return false;
        return is_involved(site.event) || (entry_.unpairs && is_within_reach(site.event, call));
      default: return broken_.rule == Rule::after_finalize && is_within_reach(site.event, call);
    }
  }

 private:
  bool is_involved(EventRef event) const { return event == broken_.call || event == broken_.other; }

  bool is_deadline(EventRef event) const {
    return event == broken_.other && semantics(call_of(trace_, event).function).action == Action::finalize;
  }

  bool precedes(EventRef event, EventRef other) const {
    if (event.thread == other.thread) return event.position < other.position;
    return trace_[event].timing.start < trace_[other].timing.start;
  }

  bool is_within_reach(EventRef event, const Call& call) const {
    if (is_involved(event)) return true;
    const bool at_culprit = trace_[event.thread].process == trace_[broken_.call.thread].process;
    const EventRef since = at_culprit ? broken_.call : broken_.other;
    // Calls that were out of order may have been before, without overlapping.
    const bool any_time = entry_.kind == Kind::thread_conflict;
    if (entry_.reach == Reach::calls || (!any_time && precedes(event, since))) return false;
    if (entry_.reach == Reach::process) return true;
    const Object object = object_called_on(call.function);
    const Call culprit = call_of(trace_, since);
    return call.comm == culprit.comm && object == object_called_on(culprit.function) &&
           (object != Object::communicator || semantics(call.function).pattern != Pattern::none);
  }

  bool made_the_request(const Call& call) const {
    return call.request != Handle::none && std::ranges::any_of(std::array{broken_.call, broken_.other}, [&](auto own) {
             return exists(own) && site_key(call_of(trace_, own)) == site_key(call);
           });
  }

  bool explains_failure(const Finding& finding, EventRef event, const Call& call) const {
    if (semantics(call.function).action == Action::abort && event.position > 0) {
      const EventRef before{event.thread, event.position - 1};
      if (is_involved(before) && call_of(trace_, before).outcome == Outcome::rejected) return true;
    }
    // Such a process only seems to have left without MPI_Finalize.
    if (broken_.rule == Rule::after_finalize && trace_[trace_[event.thread].process].ending.fate == Fate::exited)
      return true;
    const bool inside_mpi = call.outcome == Outcome::unfinished || call.outcome == Outcome::rejected;
    if (!inside_mpi) return false;
    if (is_involved(event)) return true;
    return finding.blame != Blame::application && is_within_reach(event, call);
  }

  // A process that has reached MPI_Finalize may have left others waiting for something else altogether.
  bool waits_for_the_like(const Finding& hang) const {
    const Object object = object_called_on(call_of(trace_, broken_.call).function);
    return std::ranges::any_of(hang.sites, [&](const Site& site) {
      if (site.victim || !exists(site.event)) return false;
      const Function function = call_of(trace_, site.event).function;
      if (broken_.rule == Rule::message_not_received) return semantics(function).action == Action::send;
      return broken_.rule == Rule::after_finalize ? site.event == broken_.call : object_called_on(function) == object;
    });
  }

  const Trace& trace_;
  const BrokenRule& broken_;
  const RuleEntry& entry_;
};

}  // namespace

Consequences::Consequences(const Trace& trace, const std::vector<Finding>& findings)
    : trace_(trace), findings_(findings) {
  for (std::size_t finding = 0; finding < findings.size(); ++finding) {
    for (const Site& site : findings[finding].sites) {
      if (exists(site.event)) mentions_[trace[site.event.thread].process].push_back({finding, &site});
    }
  }
}

const std::vector<Consequences::Mention>& Consequences::mentions_of(ThreadId thread) const {
  static const std::vector<Mention> none;
  const auto found = thread == ThreadId::none ? mentions_.end() : mentions_.find(trace_[thread].process);
  return found == mentions_.end() ? none : found->second;
}

std::set<std::size_t> Consequences::of(const BrokenRule& broken) const {
  const Suspicion suspicion(trace_, broken);
  std::set<std::size_t> explained;
  for (const ThreadId thread : {broken.call.thread, broken.other.thread}) {
    for (const auto& [finding, site] : mentions_of(thread)) {
      if (!explained.contains(finding) && suspicion.explains(findings_[finding], *site)) explained.insert(finding);
    }
  }
  return explained;
}

bool Consequences::has_bad_argument(EventRef event) const {
  return call_of(trace_, event).outcome != Outcome::rejected &&
         std::ranges::any_of(mentions_of(event.thread), [&](const Mention& mention) {
           const Finding& finding = findings_[mention.finding];
           return finding.kind == Kind::invalid_argument && finding.severity == Severity::error &&
                  mention.site->event == event && !mention.site->victim;
         });
}

bool is_failure(const Finding& finding) {
  return finding.evidence == Evidence::observed &&
         (finding.kind == Kind::deadlock || finding.kind == Kind::stall || finding.kind == Kind::crash);
}

bool survived_refusal(const Trace& trace, EventRef event) {
  return call_of(trace, event).outcome == Outcome::rejected && !has_crashed(trace, trace[event.thread].process);
}

void take_over(const Trace& trace, Finding& cause, const Finding& consequence) {
  if (consequence.evidence != Evidence::observed || consequence.kind == Kind::leak) return;
  const bool refusal = consequence.kind == Kind::invalid_argument;
  const auto was_survived = [&](const Site& site) { return site.victim || survived_refusal(trace, site.event); };
  if (refusal && std::ranges::all_of(consequence.sites, was_survived)) return;
  cause.severity = std::max(cause.severity, consequence.severity);
  // The words of these two would name another cause.
  const std::string result = refusal                           ? "the job ended"
                             : consequence.kind == Kind::stall ? "the job hung"
                                                               : consequence.summary;
  cause.notes.push_back("as a result, " + result);
  if (!refusal && !is_failure(consequence)) return;
  std::set<std::string> shown;
  for (const Site& site : cause.sites) shown.insert(site.process);
  for (Site site : consequence.sites) {
    site.victim = true;
    if (!shown.contains(site.process)) cause.sites.push_back(std::move(site));
  }
}

}  // namespace mpirewind
