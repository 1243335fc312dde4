#include "replay/diagnosis/resolve.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <variant>

#include "traces/describe.hpp"
#include "traces/last_calls.hpp"
#include "traces/place.hpp"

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
    return !call.victim && exists(call.event) && test(call.event, diagnosis.trace().call(call.event));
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

// Whether the recorded run hung or crashed here.
bool is_failure(const Diagnosis& diagnosis) {
  return diagnosis.evidence == Evidence::observed && std::holds_alternative<HangCause>(diagnosis.cause);
}

// The tests in the table of precedence. Each says whether its first diagnosis explains its second. Both are of one
// trace, and of the kinds that the row names.

// The same fault at the same lines, shown no better.
bool says_the_same(const Diagnosis& cause, const Diagnosis& effect) {
  // The others are told apart by more than their lines, such as a signal, a rule or a fault.
  const auto goes_by_lines = [](const Diagnosis& one) {
    return is_about_a_run(one) || cause_as<EarlyReadySend>(one) != nullptr || cause_as<HighTag>(one) != nullptr;
  };
  // A mere warning would let the run pass.
  if (effect.evidence == Evidence::possible && cause.evidence != Evidence::possible && !is_error(cause) &&
      cause_as<HighTag>(cause) != nullptr)
    return false;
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
    return !ends_mpi(call) && theirs.contains(place_key(deadlock.trace(), event));
  });
}

// A message that another order leaves over hangs its sender unless it is buffered.
bool is_left_by_the_same_send(const Diagnosis& deadlock, const Diagnosis& unreceived) {
  const auto sends_it = [&](EventRef event) {
    return places_at_fault(unreceived).contains(place_key(deadlock.trace(), event));
  };
  return deadlock.witness && unreceived.witness && std::ranges::any_of(events_of(deadlock, true), sends_it);
}

// Members that finalized without one collective call also lack all later ones on that communicator.
bool also_lacks_later_collective(const Diagnosis& mismatch, const Diagnosis& deadlock) {
  if (!deadlock.witness || !std::holds_alternative<MembersAbsent>(cause_as<CollectiveMismatch>(mismatch)->difference))
    return false;
  const std::set<EventRef> lonely = events_of(mismatch, true);
  return any_at_fault(deadlock, [&](EventRef event, const Call& call) {
    const auto first = lonely.lower_bound({event.thread, 0});
    return first != lonely.end() && *first < event && semantics(call.function).pattern != Pattern::none &&
           call.comm == mismatch.trace().call(*first).comm;
  });
}

// The Machine lets members go on that differ in their assertions or in MPI_IN_PLACE. A library need not, and after a
// fence that some took for a barrier and others did not, it may hang in any later call.
bool holds_up_its_members(const Diagnosis& mismatch, const Diagnosis& stall) {
  const std::set<EventRef> stuck = events_of(stall, true);
  return cause_as<StuckCalls>(stall) != nullptr && std::ranges::any_of(events_of(mismatch, true), [&](EventRef event) {
           return stuck.contains(event) || semantics(mismatch.trace().call(event).function).variant == Variant::fence;
         });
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
    const Call call = trace.call(event);
    if (semantics(call.function).makes == Object::window) windows.emplace(trace[event.thread].process, call.made);
  }
  return is_at_fault_in(failure, events) || std::ranges::any_of(failure.calls, [&](const InvolvedCall& call) {
           return exists(call.event) && windows.contains({call.process, trace.call(call.event).comm});
         });
}

// A count of -1 differs from that of the other members too, and a rank of -5 is outside every epoch.
bool passes_the_bad_value(const Diagnosis& argument, const Diagnosis& effect) {
  const Trace& trace = effect.trace();
  const std::set<EventRef> bad = events_of(argument, false);
  const auto is_bad = [&](EventRef event) {
    return bad.contains(event) && trace.call(event).outcome != Outcome::rejected;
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
  const auto* objects = cause_as<LeakedObjects>(leak);
  return is_error(exhaustion) && !is_error(leak) && objects != nullptr && objects->growth &&
         !objects->growth->run_finished;
}

bool fails_before_the_measured(const Diagnosis& exhaustion, const Diagnosis& measured) {
  return cause_as<RisingUsage>(measured) != nullptr && is_error(exhaustion) && exhaustion.first_failing_cycle &&
         exhaustion.first_failing_cycle <= measured.first_failing_cycle;
}

// An object of a library holds more than its MPI objects.
bool takes_the_measured(const Diagnosis& leak, const Diagnosis& measured) {
  const auto* objects = cause_as<LeakedObjects>(leak);
  return cause_as<RisingUsage>(measured) != nullptr && objects != nullptr && objects->growth &&
         library_entry(leak.trace().sites[leak.trace().call(leak.calls.front().event).site]) != nullptr;
}

bool misses_the_collective_free(const Diagnosis& hang, const Diagnosis& leak) {
  const Object object = semantics(leak.trace().call(leak.calls.front().event).function).makes;
  return cause_as<LeakedObjects>(leak) != nullptr && object != Object::none && !hang.witness &&
         any_at_fault(hang,
                      [&](EventRef /*event*/, const Call& call) { return semantics(call.function).frees == object; });
}

class Kinds {
 public:
  constexpr Kinds(std::initializer_list<Kind> kinds) : bits_(kinds.size() == 0 ? UINT32_MAX : 0) {
    for (const Kind kind : kinds) bits_ |= 1U << index(kind);
  }
  constexpr bool has(Kind kind) const { return (bits_ >> index(kind) & 1U) != 0; }

 private:
  std::uint32_t bits_;
};

// What a cause keeps of the diagnosis whose place it takes.
enum class Keeps : std::uint8_t {
  nothing,
  waiters,  // the processes that were left waiting
  outcome,  // those, its severity, and that it happened
};

struct Precedence {
  Kinds causes;  // none listed is any
  Kinds effects;
  bool (*explains)(const Diagnosis& cause, const Diagnosis& effect);
  Keeps keeps = Keeps::nothing;
};

// The rows apply in this order, and a diagnosis that has given way explains nothing in later ones.
constexpr auto precedence = [] {
  using enum Kind;
  return std::to_array<Precedence>({
      {{}, {crash}, kills_first},
      {{collective_mismatch}, {crash}, leaves_members_out_of_step},
      {{collective_mismatch, type_mismatch, truncation, unreceived_message}, {crash}, fails_in_fatal_call},
      {{deadlock, stall}, {stall}, may_be_awaited},
      {{crash, stall}, {unreceived_message}, was_injected},
      {{},
       {deadlock, stall, collective_mismatch, type_mismatch, truncation, unreceived_message, invalid_argument,
        crossed_message},
       says_the_same},
      {{exhaustion, invalid_argument, buffer_conflict}, {invalid_argument}, fails_at_the_same_call},
      {{exhaustion, invalid_argument, buffer_conflict}, {crash, stall}, fails_there_or_made_its_window, Keeps::waiters},
      {{}, {exhaustion, invalid_argument, library_defect}, has_happened_already},
      {{exhaustion, crash}, {}, ends_the_cycles},
      {{exhaustion}, {leak}, ran_out_before_release},
      {{exhaustion}, {exhaustion, leak}, fails_before_the_measured},
      {{leak}, {leak}, takes_the_measured, Keeps::outcome},
      {{deadlock, collective_mismatch}, {leak}, misses_the_collective_free},
      {{deadlock, unreceived_message, collective_mismatch, invalid_argument}, {deadlock}, hangs_when_less_is_buffered},
      {{deadlock}, {unreceived_message}, is_left_by_the_same_send},
      {{collective_mismatch}, {deadlock}, also_lacks_later_collective},
      {{invalid_argument}, {epoch_error}, passes_the_bad_value},
      {{}, {}, follows_from_broken_rule, Keeps::outcome},
      {{invalid_argument}, {collective_mismatch}, passes_the_bad_value},
      {{collective_mismatch}, {stall}, holds_up_its_members, Keeps::outcome},
  });
}();

bool applies(const Precedence& row, const Diagnosis& cause, const Diagnosis& effect) {
  return row.causes.has(cause.kind) && &cause != &effect && &cause.trace() == &effect.trace() &&
         row.explains(cause, effect);
}

void take_over(Diagnosis& cause, const Diagnosis& effect, Keeps keeps) {
  if (keeps == Keeps::outcome && cause_as<RisingUsage>(effect) != nullptr) return cause.consequences.push_back(effect);
  if (keeps == Keeps::nothing || effect.evidence != Evidence::observed || effect.kind == Kind::leak) return;
  const bool is_refusal = effect.kind == Kind::invalid_argument;
  const auto was_survived = [&](const InvolvedCall& call) {
    return call.victim || survived_refusal(effect.trace(), call.event);
  };
  if (is_refusal && std::ranges::all_of(effect.calls, was_survived)) return;
  cause.severity = std::max(cause.severity, effect.severity);
  if (keeps == Keeps::outcome) cause.consequences.push_back(effect);
  if (!is_refusal && !is_failure(effect)) return;
  // A call that made a window is far from where its process fails, so there both are shown.
  const auto key_of = [&](const InvolvedCall& call) {
    return std::pair(call.process, keeps == Keeps::waiters ? call.event : EventRef());
  };
  std::set<std::pair<ProcessId, EventRef>> shown;
  for (const InvolvedCall& call : cause.calls) shown.insert(key_of(call));
  for (const InvolvedCall& call : effect.calls) {
    if (!shown.contains(key_of(call))) cause.calls.emplace_back(call).victim = true;
  }
}

// Of two that explain each other, the earlier stands.
void apply(const Precedence& row, std::vector<Diagnosis>& diagnoses) {
  for (std::size_t effect = diagnoses.size(); effect-- > 0;) {
    if (!row.effects.has(diagnoses[effect].kind)) continue;
    bool explained = false;
    for (Diagnosis& cause : diagnoses) {
      if (!applies(row, cause, diagnoses[effect])) continue;
      take_over(cause, diagnoses[effect], row.keeps);
      explained = true;
    }
    if (explained) diagnoses.erase(diagnoses.begin() + static_cast<std::ptrdiff_t>(effect));
  }
}

// A rule that may yet be kept counts only if the run has failed for it. Where a reader had to leave calls out or guess
// them, all that follows from the rest may be the trace's doing; a crash stands by itself.
void drop_unfounded(std::vector<Diagnosis>& diagnoses) {
  std::vector<Diagnosis> failures;
  std::ranges::copy_if(diagnoses, std::back_inserter(failures), is_failure);
  std::erase_if(diagnoses, [&](const Diagnosis& one) {
    const auto* rule = cause_as<BrokenAtSite>(one);
    const auto follows = [&](const Diagnosis& failure) {
      return &failure.trace() == &one.trace() && follows_from_broken_rule(one, failure);
    };
    if (rule != nullptr && rule->may_yet_be_kept && std::ranges::none_of(failures, follows)) return true;
    return one.kind != Kind::crash && std::ranges::any_of(one.trace().gaps, &Gap::hole);
  });
}

bool stopped_a_call(const Diagnosis& error) {
  const bool is_refusal = error.kind == Kind::exhaustion || cause_as<InvalidArgument>(error) != nullptr ||
                          cause_as<BadSpawnCounts>(error) != nullptr;
  return is_refusal && std::ranges::any_of(error.calls, [&](const InvolvedCall& call) {
           return exists(call.event) && error.program.call(call.event).outcome != Outcome::returned;
         });
}

// An error that was observed says why the run ended, and one that stopped a call says why that call fits nothing.
void drop_answered_doubts(Assessment& assessment) {
  using enum Doubt::Why;
  for (const Diagnosis& one : assessment.diagnoses) {
    if (!is_error(one) || one.evidence != Evidence::observed) continue;
    const bool stopped = stopped_a_call(one);
    if (!stopped && !is_one_of<HangCause, MisfitCause>(one.cause)) continue;
    std::erase_if(assessment.doubts, [&](const Doubt& doubt) {
      return doubt.why >= (stopped ? unknown_object : still_progressing) &&
             doubt.why <= (stopped ? message_never_arrives : not_all_replayed);
    });
    std::erase_if(assessment.notes, [](const Note& note) { return is_one_of<LastSeen>(note); });
  }
}

// What a diagnosis says of the cycles is not said again.
void drop_repeated_notes(Assessment& assessment) {
  for (const Diagnosis& one : assessment.diagnoses) {
    const bool has_forecast = one.first_failing_cycle || one.usage || one.kind == Kind::crash;
    std::erase_if(assessment.notes, [&](const Note& note) {
      return (has_forecast && is_one_of<NoCycles, CycleOutlook>(note)) ||
             (one.kind == Kind::leak && one.usage && is_one_of<MeasuredGrowth>(note));
    });
  }
}

}  // namespace

void resolve(Assessment& assessment) {
  drop_unfounded(assessment.diagnoses);
  drop_answered_doubts(assessment);
  for (const Precedence& row : precedence) apply(row, assessment.diagnoses);
  drop_repeated_notes(assessment);
  std::ranges::stable_sort(assessment.diagnoses, std::greater(), [](const Diagnosis& one) {
    return std::pair(one.severity, cause_as<BrokenAtSite>(one) != nullptr);
  });
}

bool is_explained(const Diagnosis& candidate, const std::vector<Diagnosis>& earlier) {
  return std::ranges::any_of(precedence, [&](const Precedence& row) {
    return row.keeps == Keeps::nothing && row.effects.has(candidate.kind) &&
           std::ranges::any_of(earlier, [&](const Diagnosis& cause) { return applies(row, cause, candidate); });
  });
}

}  // namespace mpirewind
