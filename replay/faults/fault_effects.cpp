#include "replay/faults/fault_effects.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "replay/analysis/endings.hpp"
#include "replay/analysis/hangs/hangs.hpp"
#include "replay/faults/fault_targets.hpp"

namespace mpirewind {
namespace {

bool kills(FaultKind kind) {
  return kind == FaultKind::crash || kind == FaultKind::node_loss || kind == FaultKind::fail_spawn ||
         kind == FaultKind::fail_connect;
}

// A process stands at the call that the fault struck, which the machine may not have entered.
ProcessStruck place_casualties(Diagnosis& diagnosis, const TimedOutcome& timed, std::size_t fault) {
  std::vector<InvolvedCall> calls;
  for (const Casualty& one : timed.casualties) {
    if (one.fault == fault)
      calls.push_back(
          {one.process, one.event, false, one.inside ? InvolvedCall::Relation::at : InvolvedCall::Relation::before});
  }
  std::ranges::copy_if(diagnosis.calls, std::back_inserter(calls), &InvolvedCall::victim);
  diagnosis.calls = std::move(calls);
  const auto first = std::ranges::find(timed.casualties, fault, &Casualty::fault);
  ensure(first != timed.casualties.end(), "a fault that holds up no message has a casualty");
  return {timed.faults[fault].kind(), first->event, first->inside, first->time};
}

Diagnosis effect_of(const RunOutcome& run, const Placement& placement, const FaultTargets& targets,
                    std::size_t number) {
  const Fault& fault = run.timed->faults[number];
  Diagnosis effect = outline_group(run.machine, targets.statuses, targets.by_fault.at(number));
  effect.kind = kills(fault.kind()) ? Kind::crash : Kind::stall;
  effect.evidence = Evidence::predicted;
  effect.blame = Blame::fault;
  effect.fault = fault.spec.text();
  if (const auto held_up = targets.messages.find(number); held_up != targets.messages.end()) {
    const TimedMessage& message = *held_up->second;
    effect.cause = MessageHeldUp{fault.kind(),
                                 message.from,
                                 message.to,
                                 message.size,
                                 message.origin,
                                 placement.transport(message.from, message.to),
                                 fault.messages.transport == Transport::shared_memory};
    return effect;
  }
  ProcessStruck struck = place_casualties(effect, run.timed.value(), number);
  if (fault.kind() == FaultKind::node_loss) struck.node = placement.name_of(fault.nodes.front());
  effect.cause = std::move(struck);
  return effect;
}

// What the run shows apart from the faults' own doing.
void diagnose_the_rest(const RunOutcome& run, const FaultTargets& targets, Assessment& assessment) {
  Assessment rest{assessment.program};
  diagnose_predicted_ending(run.machine, rest);
  const bool struck = !targets.by_fault.empty();
  for (Diagnosis& one : rest.diagnoses) {
    const auto is_its = [&](const BlockedGroup& group) {
      return std::ranges::count(one.culprits, one.program.process_of(group.culprits.front())) > 0;
    };
    if (!struck || one.kind != Kind::deadlock || std::ranges::any_of(targets.deadlocks, is_its))
      assessment.add(std::move(one));
  }
  if (struck) return;
  std::ranges::move(rest.doubts, std::back_inserter(assessment.doubts));
  if (!run.timed->stranded.empty() && assessment.diagnoses.empty())
    assessment.doubt(Doubt::Why::message_never_arrives, {}, run.timed->stranded.front().message.origin);
}

FaultFate fate_of(const Fault& fault, const FaultState& state) {
  using enum FaultFate::Silence;
  const auto silent = [&](FaultFate::Silence why, std::uint64_t count = 0) {
    return FaultFate{fault.spec.text(), std::nullopt, count, why};
  };
  const bool of_messages = strikes_messages(fault.kind());
  if (state.first_effect)
    return {fault.spec.text(), state.first_effect, of_messages ? std::optional(state.effects) : std::nullopt};
  if (!state.counting) return silent(fault.onset.cycle ? before_cycle : before_time);
  if (!state.began) return silent(fault.process == ProcessId::none ? few_calls : few_calls_of_rank, state.most_calls);
  if (of_messages) return silent(few_messages, state.messages);
  const bool of_work =
      fault.nodes.empty() || fault.kind() == FaultKind::pause || fault.kind() == FaultKind::slow || kills(fault.kind());
  return silent(of_work ? no_work : no_crossing);
}

Course course_of(const Machine& machine, const Assessment& assessment) {
  const auto has = [&](Kind kind) {
    return std::ranges::any_of(assessment.diagnoses, [&](const Diagnosis& one) {
      return one.kind == kind && (one.severity == Severity::error || kind == Kind::deadlock);
    });
  };
  if (has(Kind::crash) || has(Kind::exhaustion)) return Course::aborts;
  if (has(Kind::stall) || has(Kind::deadlock)) return Course::hangs;
  return machine.finished() && !machine.program().trace().census.unusual_outcomes ? Course::finishes : Course::unknown;
}

}  // namespace

void diagnose_faulty_ending(const RunOutcome& run, const Placement& placement, Assessment& assessment) {
  const TimedOutcome& timed = run.timed.value();
  const FaultTargets targets =
      timed.casualties.empty() && timed.stranded.empty() ? FaultTargets{} : find_fault_targets(run);
  for (const auto& [number, group] : targets.by_fault) assessment.add(effect_of(run, placement, targets, number));
  for (const ThreadId thread : targets.by_fault.empty() ? std::vector<ThreadId>() : targets.bystanders) {
    Diagnosis& first = assessment.diagnoses.front();
    first.add_call(run.machine.cursor(thread), true).waits_for = {first.culprits.front()};
  }
  diagnose_the_rest(run, targets, assessment);
  FaultFates fates;
  for (std::size_t number = 0; number < timed.faults.size(); ++number) {
    const FaultFate& fate = fates.all.emplace_back(fate_of(timed.faults[number], timed.fault_states[number]));
    assessment.replay->faults.push_back({fate.spec, fate.fired});
  }
  assessment.notes.emplace_back(std::move(fates));
}

void conclude_faulty(const RunOutcome& run, Assessment& assessment) {
  const TimedOutcome& timed = run.timed.value();
  assessment.replay->course = course_of(run.machine, assessment);
  // The ledger knows that a ceiling was lowered, but not by which fault.
  for (std::size_t number = 0; number < timed.faults.size(); ++number) {
    if (timed.faults[number].kind() != FaultKind::ceiling || !timed.fault_states[number].began) continue;
    for (Diagnosis& one : assessment.diagnoses) {
      if (one.blame == Blame::fault && one.fault.empty()) one.fault = timed.faults[number].spec.text();
    }
  }
}

}  // namespace mpirewind
