#include "replay/diagnosis/relations.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <variant>

#include "replay/diagnosis/place.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

bool is_error(const Diagnosis& diagnosis) { return diagnosis.severity == Severity::error; }

std::set<EventRef> events_of(const Diagnosis& diagnosis, bool with_victims) {
  std::set<EventRef> events;
  for (const InvolvedCall& call : diagnosis.calls) {
    if (exists(call.event) && (with_victims || !call.victim)) events.insert(events.end(), call.event);
  }
  return events;
}

// Whether a call at fault passes the test, which takes its event and the call.
bool any_at_fault(const Diagnosis& diagnosis, auto test) {
  return std::ranges::any_of(diagnosis.calls, [&](const InvolvedCall& call) {
    return !call.victim && exists(call.event) && test(call.event, call_of(diagnosis.trace(), call.event));
  });
}

bool is_at_fault_in(const Diagnosis& diagnosis, const std::set<EventRef>& events) {
  return any_at_fault(diagnosis, [&](EventRef event, const Call& /*call*/) { return events.contains(event); });
}

bool is_about_a_run(const Diagnosis& diagnosis) {
  return std::holds_alternative<HangCause>(diagnosis.cause) || std::holds_alternative<MisfitCause>(diagnosis.cause);
}

bool died_inside_mpi(const Diagnosis& crash) {
  const Crash* cause = cause_as<Crash>(crash);
  return cause != nullptr && cause->death != Death::abort_call &&
         fatal_call(crash.trace(), crash.calls.front().process);
}

}  // namespace

bool is_failure(const Diagnosis& diagnosis) {
  return diagnosis.evidence == Evidence::observed && std::holds_alternative<HangCause>(diagnosis.cause);
}

bool says_the_same(const Diagnosis& cause, const Diagnosis& effect) {
  // The others are told apart by more than their lines, such as a signal, a rule or a fault.
  const auto goes_by_lines = [](const Diagnosis& one) {
    return is_about_a_run(one) || cause_as<EarlyReadySend>(one) != nullptr || cause_as<CancelRace>(one) != nullptr ||
           cause_as<HighTag>(one) != nullptr;
  };
  return goes_by_lines(cause) && goes_by_lines(effect) && !is_stronger(effect, cause) && share_cause(cause, effect);
}

bool was_injected(const Diagnosis& cause, const Diagnosis& /*effect*/) { return cause.blame == Blame::fault; }

// A truncation is reported by the call that completes its receive.
bool fails_in_fatal_call(const Diagnosis& cause, const Diagnosis& crash) {
  if (!is_error(cause) || !is_about_a_run(cause) || !died_inside_mpi(crash)) return false;
  const std::set<EventRef> events = events_of(cause, true);
  return any_at_fault(crash, [&](EventRef fatal, const Call& call) {
    return events.contains(fatal) ||
           (cause.kind == Kind::truncation && semantics(call.function).action == Action::complete &&
            std::ranges::count(cause.culprits, crash.program.process_of(fatal.thread)) > 0);
  });
}

bool leaves_members_out_of_step(const Diagnosis& mismatch, const Diagnosis& crash) {
  const auto* cause = cause_as<CollectiveMismatch>(mismatch);
  return cause->stops && !std::holds_alternative<MembersAbsent>(cause->difference) && died_inside_mpi(crash);
}

bool kills_first(const Diagnosis& cause, const Diagnosis& crash) {
  const Crash* later = cause_as<Crash>(crash);
  if (later == nullptr || !later->may_be_secondary) return false;
  if (const Crash* first = cause_as<Crash>(cause)) return !first->may_be_secondary;
  return is_error(cause) && is_about_a_run(cause) && any_at_fault(cause, [&](EventRef event, const Call& call) {
           return call.outcome != Outcome::returned &&
                  has_crashed(cause.trace(), cause.program.process_of(event.thread));
         });
}

// A call whose needs we do not know may well be waiting for the other hang.
bool may_be_awaited(const Diagnosis& hang, const Diagnosis& stall) {
  return is_failure(hang) && cause_as<StuckCalls>(hang) == nullptr && stall.blame == Blame::unknown;
}

// A message that nobody receives, a collective that not all join, or a call that did hang, hangs in other company when
// less is buffered. That is still one fault.
bool hangs_when_less_is_buffered(const Diagnosis& known, const Diagnosis& deadlock) {
  if (known.evidence != Evidence::observed || !deadlock.witness ||
      (known.kind == Kind::invalid_argument && !is_error(known)))
    return false;
  const std::set<std::string> theirs = places_at_fault(known);
  return any_at_fault(deadlock, [&](EventRef event, const Call& call) {
    return call.function != Function::Finalize && theirs.contains(place_key(deadlock.trace(), event));
  });
}

// Members that finalized without one collective call also lack all later ones on that communicator.
bool also_lacks_later_collective(const Diagnosis& mismatch, const Diagnosis& deadlock) {
  if (!deadlock.witness || !std::holds_alternative<MembersAbsent>(cause_as<CollectiveMismatch>(mismatch)->difference))
    return false;
  const std::set<EventRef> lonely = events_of(mismatch, true);
  return any_at_fault(deadlock, [&](EventRef event, const Call& call) {
    const auto first = lonely.lower_bound({event.thread, 0});
    return first != lonely.end() && *first < event && semantics(call.function).pattern != Pattern::none &&
           call.comm == call_of(mismatch.trace(), *first).comm;
  });
}

// The Machine lets members go on that differ in their assertions or in MPI_IN_PLACE. A library need not, and after a
// fence that some took for a barrier and others did not, it may hang in any later call.
bool holds_up_its_members(const Diagnosis& mismatch, const Diagnosis& stall) {
  const std::set<EventRef> stuck = events_of(stall, true);
  return cause_as<StuckCalls>(stall) != nullptr && std::ranges::any_of(events_of(mismatch, true), [&](EventRef event) {
           return stuck.contains(event) ||
                  semantics(call_of(mismatch.trace(), event).function).variant == Variant::fence;
         });
}

// Where the race has already gone wrong, that diagnosis says more.
bool has_the_raced_send(const Diagnosis& cause, const Diagnosis& race) {
  if (cause_as<CancelRace>(race) == nullptr || !is_error(cause)) return false;
  return events_of(cause, true).contains(race.calls.back().event) ||
         (is_failure(cause) && any_at_fault(cause, [&](EventRef event, const Call& /*call*/) {
            return event.thread == race.calls.front().event.thread;
          }));
}

bool fails_at_the_same_call(const Diagnosis& cause, const Diagnosis& argument) {
  return cause_as<InvalidArgument>(argument) != nullptr && cause_as<InvalidArgument>(cause) == nullptr &&
         is_error(cause) && is_at_fault_in(argument, events_of(cause, false));
}

bool fails_there_or_made_its_window(const Diagnosis& cause, const Diagnosis& failure) {
  if (!is_error(cause) || cause.evidence != Evidence::observed || cause_as<EarlyReadySend>(cause) != nullptr)
    return false;
  const Trace& trace = cause.trace();
  const std::set<EventRef> events = events_of(cause, false);
  std::set<std::pair<ProcessId, Handle>> windows;
  for (const EventRef event : events) {
    const Call call = call_of(trace, event);
    if (semantics(call.function).makes == Object::window) windows.emplace(trace[event.thread].process, call.made);
  }
  return is_at_fault_in(failure, events) || std::ranges::any_of(failure.calls, [&](const InvolvedCall& call) {
           return exists(call.event) && windows.contains({call.process, call_of(trace, call.event).comm});
         });
}

// A count of -1 differs from that of the other members too, and a rank of -5 is outside every epoch.
bool passes_the_bad_value(const Diagnosis& argument, const Diagnosis& effect) {
  const Trace& trace = effect.trace();
  const std::set<EventRef> bad = events_of(argument, false);
  const auto is_bad = [&](EventRef event) {
    return bad.contains(event) && call_of(trace, event).outcome != Outcome::rejected;
  };
  if (!is_error(argument)) return false;
  if (const auto* rule = cause_as<BrokenAtSite>(effect))
    return rule->cases.front().rule == Rule::target_outside_epoch &&
           std::ranges::all_of(rule->cases, is_bad, &BrokenRule::call);
  return cause_as<CollectiveMismatch>(effect)->about != Disagreement::operation &&
         std::ranges::any_of(events_of(effect, true), is_bad);
}

bool has_happened_already(const Diagnosis& cause, const Diagnosis& prediction) {
  const bool is_predicted =
      prediction.evidence != Evidence::observed && cause_as<EarlyReadySend>(prediction) == nullptr;
  return is_predicted && cause.kind == prediction.kind && is_error(cause) && cause.evidence == Evidence::observed &&
         !std::holds_alternative<CyclesGoOn>(prediction.basis) && !prediction.witness;
}

bool ends_the_cycles(const Diagnosis& cause, const Diagnosis& forecast) {
  return is_error(cause) && !std::holds_alternative<CyclesGoOn>(cause.basis) &&
         std::holds_alternative<CyclesGoOn>(forecast.basis);
}

// What a run held when it ran out may have been meant for release, and the exhaustion names it already.
bool ran_out_before_release(const Diagnosis& exhaustion, const Diagnosis& leak) {
  const auto& growth = cause_as<LeakedObjects>(leak)->growth;
  return is_error(exhaustion) && !is_error(leak) && growth && !growth->run_finished;
}

bool misses_the_collective_free(const Diagnosis& hang, const Diagnosis& leak) {
  const Object object = semantics(call_of(leak.trace(), leak.calls.front().event).function).makes;
  return object != Object::none && !hang.witness && any_at_fault(hang, [&](EventRef /*event*/, const Call& call) {
           return semantics(call.function).frees == object;
         });
}

}  // namespace mpirewind
