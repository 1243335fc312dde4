// Which hang, crash, mismatch or leak comes of a broken rule.
#include <algorithm>
#include <array>
#include <map>

#include "replay/diagnosis/resolve.hpp"

namespace mpirewind {
namespace {

// Judges the calls that other diagnoses have in the processes which broke one rule.
class RuleReach {
 public:
  RuleReach(const Trace& trace, const BrokenRule& broken)
      : trace_(trace), broken_(broken), entry_(entry_for(broken.rule)) {}

  bool explains(const Diagnosis& effect, const InvolvedCall& site) const {
    if (effect.blame == Blame::fault) return false;
    const Call call = trace_.call(site.event);
    switch (effect.kind) {
      case Kind::leak: return entry_.kind == Kind::call_order && made_the_request(call);
      case Kind::buffer_conflict:
        return entry_.kind == Kind::epoch_error && object_called_on(call.function) == Object::window;
      case Kind::invalid_argument: return is_involved(site.event) && call.outcome == Outcome::rejected;
      case Kind::crash:
      case Kind::stall: return !site.victim && explains_failure(effect, site.event, call);
      case Kind::deadlock:
        return entry_.unpairs && !site.victim &&
               (is_deadline(site.event) ? waits_for_the_like(effect) : is_within_reach(site.event, call));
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
    return event == broken_.other && semantics(trace_.call(event).function).action == Action::finalize;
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
    const Call culprit = trace_.call(since);
    return call.comm == culprit.comm && object == object_called_on(culprit.function) &&
           (object != Object::communicator || semantics(call.function).pattern != Pattern::none);
  }

  bool made_the_request(const Call& call) const {
    return call.request != Handle::none && std::ranges::any_of(std::array{broken_.call, broken_.other}, [&](auto own) {
             return exists(own) && site_key(trace_.call(own)) == site_key(call);
           });
  }

  bool explains_failure(const Diagnosis& effect, EventRef event, const Call& call) const {
    if (semantics(call.function).action == Action::abort && event.position > 0) {
      const EventRef before{event.thread, event.position - 1};
      if (is_involved(before) && trace_.call(before).outcome == Outcome::rejected) return true;
    }
    // Such a process only seems to have left without MPI_Finalize.
    if (broken_.rule == Rule::after_finalize && trace_[trace_[event.thread].process].ending.fate == Fate::exited)
      return true;
    const bool inside_mpi = call.outcome == Outcome::unfinished || call.outcome == Outcome::rejected;
    if (!inside_mpi) return false;
    if (is_involved(event)) return true;
    return effect.blame != Blame::application && is_within_reach(event, call);
  }

  // A process that has reached MPI_Finalize may have left others waiting for something else altogether.
  bool waits_for_the_like(const Diagnosis& hang) const {
    const Object object = object_called_on(trace_.call(broken_.call).function);
    return std::ranges::any_of(hang.calls, [&](const InvolvedCall& site) {
      if (site.victim || !exists(site.event)) return false;
      const Function function = trace_.call(site.event).function;
      if (broken_.rule == Rule::message_not_received) return semantics(function).action == Action::send;
      return broken_.rule == Rule::after_finalize ? site.event == broken_.call : object_called_on(function) == object;
    });
  }

  const Trace& trace_;
  const BrokenRule& broken_;
  const RuleEntry& entry_;
};

}  // namespace

bool follows_from_broken_rule(const Diagnosis& rule, const Diagnosis& effect) {
  const auto* broken = cause_as<BrokenAtSite>(rule);
  if (broken == nullptr || cause_as<BrokenAtSite>(effect) != nullptr) return false;
  // A warning hides no error that is merely foretold.
  if (effect.evidence != Evidence::observed && effect.severity > rule.severity) return false;
  std::multimap<ProcessId, const InvolvedCall*> calls;
  for (const InvolvedCall& call : effect.calls) {
    if (exists(call.event)) calls.emplace(call.process, &call);
  }
  for (const BrokenRule& one : broken->cases) {
    const RuleReach reach(rule.trace(), one);
    // The receiver of a message that never leaves.
    if (one.rule == Rule::partition_never_ready && effect.kind == Kind::stall && effect.blame != Blame::application)
      return true;
    for (const EventRef event : {one.call, one.other}) {
      if (!exists(event)) continue;
      for (auto [call, end] = calls.equal_range(rule.program.process_of(event.thread)); call != end; ++call) {
        if (reach.explains(effect, *call->second)) return true;
      }
    }
  }
  return false;
}

}  // namespace mpirewind
