#include "sim/run/strategies/as_recorded.hpp"

#include <algorithm>

namespace mpirewind {
namespace {

bool waits_for_message(const Machine& machine, ThreadId thread) {
  return std::ranges::any_of(machine.awaited(thread), [&](OperationId id) {
    const Operation& operation = machine[id];
    return !operation.complete && !operation.internal && operation.role != Role::participant &&
           operation.role != Role::lock;
  });
}

// Whether its partner's record has nothing more to give.
bool has_absent_partner(const Machine& machine, const Operation& operation) {
  const ProcessId partner = recorded_peer(operation, machine.state());
  return partner != ProcessId::none && operation.role != Role::participant &&
         std::ranges::none_of(machine.program().trace()[partner].threads,
                              [&](ThreadId other) { return finished_when_recorded(machine, other); });
}

// Their other operations keep waiting, or later messages would go to the wrong receives.
bool overrule_waits_for_absent(Machine& machine, const std::vector<ThreadId>& blocked) {
  std::vector<OperationId> orphans;
  for (const ThreadId thread : blocked) {
    if (!finished_when_recorded(machine, thread)) continue;
    std::ranges::copy_if(machine.requests().needed_by(thread, machine.state()), std::back_inserter(orphans),
                         [&](OperationId id) { return has_absent_partner(machine, machine[id]); });
  }
  for (const OperationId orphan : orphans) machine.overrule(orphan);
  return !orphans.empty();
}

// The recording saw these calls return although MPI's rules, as far as the trace shows, do not let them. The mildest
// explanations go first: a lock or an epoch that the library opened lazily, a partner whose log ends early, a
// collective that did not wait.
bool overrule_mildest(Machine& machine, const std::vector<ThreadId>& blocked) {
  const auto overrule_if = [&](auto is_mild) {
    bool moved = false;
    for (const ThreadId thread : blocked) {
      if (finished_when_recorded(machine, thread) && is_mild(thread)) moved |= machine.overrule(thread);
    }
    return moved;
  };
  const auto opens_epoch = [&](ThreadId thread) {
    const Action action = semantics(machine.state().call_of(thread).function).action;
    return action == Action::window_lock || action == Action::window_start;
  };
  return overrule_if(opens_epoch) || overrule_waits_for_absent(machine, blocked) ||
         overrule_if([&](ThreadId thread) { return !waits_for_message(machine, thread); }) ||
         overrule_if([](ThreadId /*thread*/) { return true; });
}

}  // namespace

bool AsRecorded::finish_recorded_calls(Machine& machine, const std::vector<ThreadId>& threads) {
  bool moved = false;
  for (const ThreadId thread : threads) {
    if (!finished_when_recorded(machine, thread)) continue;
    for (const Choice& choice : machine.needed_relaxations(thread)) {
      moved |= machine.take(choice);
      if (!first_forced_) first_forced_ = choice.event;
    }
  }
  return moved;
}

bool AsRecorded::unstick(Machine& machine) {
  if (machine.finished() && !machine.program().reacts()) return false;
  // Those that have just run are looked at first, so that a long chain of small steps does not cost a full scan each.
  if (finish_recorded_calls(machine, machine.take_touched())) return true;
  const std::vector<ThreadId> blocked = threads_in(machine, Phase::blocked);
  const auto is_unrecorded = [](const Question& question) { return !question.recorded; };
  if (finish_recorded_calls(machine, blocked) || answer_open_question(machine, is_unrecorded)) return true;
  // After a disagreement, what the library did is no longer MPI's to explain.
  if (!machine.anomalies().mismatches().empty()) return false;
  if (!first_forced_) {
    const auto stuck = std::find_if(blocked.begin(), blocked.end(),
                                    [&](ThreadId one) { return finished_when_recorded(machine, one); });
    if (stuck != blocked.end()) first_forced_ = machine.cursor(*stuck);
  }
  return let_earliest_overtake(machine) || overrule_mildest(machine, blocked);
}

}  // namespace mpirewind
