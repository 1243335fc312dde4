#include "replay/diagnosis/resolve.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>

#include "replay/diagnosis/relations.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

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
       {deadlock, stall, collective_mismatch, type_mismatch, truncation, unreceived_message, invalid_argument},
       says_the_same},
      {{exhaustion, invalid_argument}, {invalid_argument}, fails_at_the_same_call},
      {{exhaustion, invalid_argument}, {crash, stall}, fails_there_or_made_its_window, Keeps::waiters},
      {{}, {exhaustion, invalid_argument, library_defect}, has_happened_already},
      {{exhaustion, crash}, {}, ends_the_cycles},
      {{exhaustion}, {leak}, ran_out_before_release},
      {{deadlock, collective_mismatch}, {leak}, misses_the_collective_free},
      {{deadlock, unreceived_message, collective_mismatch, invalid_argument}, {deadlock}, hangs_when_less_is_buffered},
      {{collective_mismatch}, {deadlock}, also_lacks_later_collective},
      {{}, {deadlock, unreceived_message}, has_the_raced_send},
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
    if (one.severity != Severity::error || one.evidence != Evidence::observed) continue;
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
