#include "replay/faults/fault_effects.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "replay/analysis/endings.hpp"
#include "replay/analysis/hangs/hangs.hpp"
#include "replay/analysis/hangs/thread_status.hpp"
#include "sim/mpi/waits.hpp"
#include "sim/run/strategies/guided.hpp"

namespace mpirewind {
namespace {

struct FaultTargets {
  std::vector<ThreadStatus> statuses;
  std::map<std::size_t, BlockedGroup> by_fault;         // whom each fault kills, stops or leaves without a message
  std::map<std::size_t, const TimedMessage*> messages;  // the first of each fault's that somebody waits for
  std::vector<BlockedGroup> deadlocks;                  // those that no fault has a part in
  std::vector<ThreadId> bystanders;                     // blocked, but in no group, as in MPI_Finalize or in an accept
};

// Traces each thread that a faulty run leaves stuck back to the fault that holds it up.
class FaultTargetFinder {
 public:
  explicit FaultTargetFinder(const RunOutcome& run)
      : run_(&run), machine_(&run.machine), found_{predicted_statuses(run.machine)} {
    for (const Casualty& casualty : run.timed->casualties) note(casualty);
    for (const UndeliveredTransfer& message : run.timed->undelivered) note(message);
    for (const ThreadId thread : threads_in(*machine_, Phase::blocked)) {
      if (std::ranges::any_of(machine_->awaited(thread), [&](OperationId id) { return is_open_transfer(id); }))
        transferring_.insert(machine_->program().process_of(thread));
    }
  }

  FaultTargets find() && {
    for (std::size_t thread = 0; thread < machine_->thread_count(); ++thread) judge(as<ThreadId>(thread));
    std::vector<bool> grouped(machine_->thread_count());
    for (const BlockedGroup& group : find_blocked_groups(*machine_, found_.statuses)) {
      for (const ThreadId thread : group.all()) grouped[index(thread)] = true;
      const auto cause = causes_.find(group.culprits.front());
      if (cause != causes_.end()) {
        found_.by_fault[cause->second].absorb(group);
      } else if (group.is_deadlock()) {
        found_.deadlocks.push_back(group);
      }
    }
    found_.bystanders = threads_in(*machine_, Phase::blocked);
    std::erase_if(found_.bystanders, [&](ThreadId thread) { return grouped[index(thread)]; });
    return std::move(found_);
  }

 private:
  void note(const Casualty& casualty) {
    const bool dead = machine_->phase(casualty.event.thread) == Phase::dead;
    const ThreadId thread =
        dead ? machine_->program().trace()[casualty.process].threads.front() : casualty.event.thread;
    found_.statuses[index(thread)] = {dead ? Activity::crashed : Activity::idle};
    if (machine_->phase(thread) == Phase::dead || !causes_.contains(thread)) causes_[thread] = casualty.fault;
    out_of_action_.insert(casualty.process);
  }

  void note(const UndeliveredTransfer& held_up) {
    const TimedMessage& message = held_up.message;
    // What a process that is paused for good cannot send or take is that process's doing.
    const Fault& fault = run_->timed->faults[held_up.fault];
    if (fault.kind() == FaultKind::pause && out_of_action_.contains(fault.process)) return;
    if (message.send != OperationId::none) {
      // A message that has arrived and waits to be taken may be over by now, and its number another operation's.
      const Operation& operation = (*machine_)[message.send];
      if (operation.role == Role::transfer || operation.origin == message.origin)
        sends_.emplace(message.send, &held_up);
      return;
    }
    participants_.emplace(std::pair(message.collective, message.to), &held_up);
    if (message.attended || message.holds_sender)
      participants_.emplace(std::pair(message.collective, message.from), &held_up);
  }

  bool is_open_transfer(OperationId id) const {
    return (*machine_)[id].role == Role::transfer && !(*machine_)[id].complete;
  }

  const UndeliveredTransfer* held_up_for(OperationId id) const {
    const Operation& operation = (*machine_)[id];
    if (operation.role == Role::participant) {
      const auto found = participants_.find({operation.collective, operation.owner});
      return found == participants_.end() ? nullptr : found->second;
    }
    const auto found = sends_.find(operation.role == Role::send ? id : operation.partner);
    return found == sends_.end() ? nullptr : found->second;
  }

  // The process that keeps an operation from completing although MPI's rules would let it: the first party to it that
  // is out of action, or that waits for a held-up message of the same collective, or for a transfer on its behalf.
  ProcessId obstacle_to(const Operation& operation) {
    if (operation.role == Role::transfer) return operation.peer;
    const CollectiveId collective = operation.collective;
    if (const auto known = obstacles_.find(collective); known != obstacles_.end()) return known->second;
    const std::span<const ProcessId> parties = parties_to(*machine_, operation);
    const auto found = std::ranges::find_if(parties, [&](ProcessId party) {
      return out_of_action_.contains(party) || participants_.contains({collective, party}) ||
             (collective != CollectiveId::none && transferring_.contains(party));
    });
    const ProcessId obstacle = found == parties.end() ? ProcessId::none : *found;
    if (collective != CollectiveId::none) obstacles_.emplace(collective, obstacle);
    return obstacle;
  }

  void judge(ThreadId thread) {
    if (machine_->phase(thread) != Phase::blocked) return;
    ThreadStatus& status = found_.statuses[index(thread)];
    std::vector<Operation> obstacles;
    for (const OperationId id : machine_->awaited(thread)) {
      const Operation& operation = (*machine_)[id];
      if (operation.complete) continue;
      if (const UndeliveredTransfer* message = held_up_for(id)) {
        status = {Activity::stalled};
        causes_[thread] = message->fault;
        found_.messages.emplace(message->fault, &message->message);
        return;
      }
      if (const ProcessId obstacle = obstacle_to(operation);
          obstacle != ProcessId::none && (obstacle != operation.owner || operation.role != Role::participant))
        obstacles.push_back({.owner = operation.owner, .peer = obstacle});
    }
    if (!obstacles.empty() && status.activity != Activity::finalized) status = {Activity::waiting, {{obstacles}}};
  }

  const RunOutcome* run_;
  const Machine* machine_;
  FaultTargets found_;
  std::map<ThreadId, std::size_t> causes_;
  std::set<ProcessId> out_of_action_;
  std::set<ProcessId> transferring_;
  std::map<OperationId, const UndeliveredTransfer*> sends_;
  std::map<std::pair<CollectiveId, ProcessId>, const UndeliveredTransfer*> participants_;
  std::map<CollectiveId, ProcessId> obstacles_;
};

bool kills(FaultKind kind) { return kind == FaultKind::crash || kind == FaultKind::node_loss || fails_call(kind); }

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
  if (fault.kind() == FaultKind::error) effect.make_possible(Grounds::of_the_cause);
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
  if (!run.timed->undelivered.empty() && assessment.diagnoses.empty())
    assessment.doubt(Doubt::Why::message_never_arrives, {}, run.timed->undelivered.front().message.origin);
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
      timed.casualties.empty() && timed.undelivered.empty() ? FaultTargets{} : FaultTargetFinder(run).find();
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
  // The ResourceWatch knows that a ceiling was lowered, but not by which fault.
  for (std::size_t number = 0; number < timed.faults.size(); ++number) {
    if (timed.faults[number].kind() != FaultKind::ceiling || !timed.fault_states[number].began) continue;
    for (Diagnosis& one : assessment.diagnoses) {
      if (one.blame == Blame::fault && one.fault.empty()) one.fault = timed.faults[number].spec.text();
    }
  }
}

}  // namespace mpirewind
