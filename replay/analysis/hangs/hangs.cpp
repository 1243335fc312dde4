#include "replay/analysis/hangs/hangs.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <tuple>

#include "replay/analysis/hangs/thread_status.hpp"
#include "sim/mpi/waits.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t awaited_names_max = 8;
constexpr std::size_t requests_shown_max = 4;

class CallLister {
 public:
  CallLister(const Machine& machine, const std::vector<ThreadStatus>& statuses, Diagnosis& diagnosis)
      : machine_(machine), program_(machine.program()), statuses_(statuses), diagnosis_(diagnosis) {}

  void add(ThreadId thread, bool victim) {
    const ThreadStatus& status = statuses_[index(thread)];
    const ProcessId process = program_.process_of(thread);
    const auto event =
        status.activity == Activity::finalized ? finalize_of(program_.trace(), process) : latest_call(machine_, thread);
    InvolvedCall call{process, event.value_or(EventRef()), victim};
    if (status.activity == Activity::idle) call.relation = InvolvedCall::Relation::idle_after;
    call.waits_for_any = status.wait.alternatives.size() > 1;
    for (const std::vector<Operation>& missing : status.wait.alternatives) {
      for (const Operation& operation : missing) note_awaited(call, operation);
    }
    diagnosis_.calls.push_back(std::move(call));
    if (!victim && event) add_requests(status.wait, *event);
  }

 private:
  void note_awaited(InvolvedCall& call, const Operation& operation) {
    call.waits_for_any |= operation.source == Rank::any;
    // The members that a collective lacks are the same for all who wait in it.
    const auto [entry, is_new] = awaited_.try_emplace(operation.collective);
    if (is_new || operation.collective == CollectiveId::none)
      entry->second = partners_of(machine_, operation).list(awaited_names_max);
    for (const ProcessId process : entry->second) {
      if (std::ranges::count(call.waits_for, process) == 0 && call.waits_for.size() < awaited_names_max)
        call.waits_for.push_back(process);
    }
  }

  // A Wait says little by itself, so the calls that started its requests are shown too: one for each call site.
  void add_requests(const ThreadWait& wait, EventRef waiting) {
    std::set<std::uint64_t> shown{site_key(program_.call(waiting))};
    for (const std::vector<Operation>& missing : wait.alternatives) {
      for (const Operation& operation : missing) {
        if (operation.role == Role::lock || !exists(operation.origin) || shown.size() > requests_shown_max) continue;
        if (!shown.insert(site_key(program_.call(operation.origin))).second) continue;
        const Semantics& meaning = semantics(program_.call(operation.origin).function);
        InvolvedCall& call = diagnosis_.add_call(operation.origin);
        call.relation =
            meaning.form == Form::poll ? InvolvedCall::Relation::also_polled : InvolvedCall::Relation::awaited;
        if (meaning.action == Action::start && (operation.role == Role::send || operation.receives()))
          call.started = {operation.role == Role::send, operation.peer, operation.tag};
      }
    }
  }

  const Machine& machine_;
  const Program& program_;
  const std::vector<ThreadStatus>& statuses_;
  Diagnosis& diagnosis_;
  std::map<CollectiveId, std::vector<ProcessId>> awaited_;
};

std::vector<const Operation*> missing_operations(const std::vector<ThreadStatus>& statuses,
                                                 const std::vector<ThreadId>& threads) {
  std::vector<const Operation*> all;
  for (const ThreadId thread : threads) {
    for (const std::vector<Operation>& missing : statuses[index(thread)].wait.alternatives) {
      for (const Operation& operation : missing) all.push_back(&operation);
    }
  }
  return all;
}

std::vector<ThreadInCall> calls_of(const Machine& machine, const std::vector<ThreadId>& threads) {
  std::vector<ThreadInCall> calls;
  calls.reserve(threads.size());
  for (const ThreadId thread : threads) {
    const auto event = latest_call(machine, thread);
    calls.push_back(
        {machine.program().process_of(thread), event ? machine.program().call(*event).function : Function::Init});
  }
  return calls;
}

// For how long none of their processes had finished a call.
Duration quiet_time(const Trace& trace, const std::vector<ThreadId>& threads) {
  Duration quiet = Duration::max();
  for (const ThreadId thread : threads) quiet = std::min(quiet, trace[trace[thread].process].ending.quiet);
  return quiet;
}

Deadlock::Need need_of(const std::vector<const Operation*>& missing) {
  const auto all_are = [&](Role role) {
    return std::ranges::all_of(missing, [&](const Operation* one) { return one->role == role && !one->internal; });
  };
  return all_are(Role::send)      ? Deadlock::Need::receive
         : all_are(Role::receive) ? Deadlock::Need::send
                                  : Deadlock::Need::other;
}

std::vector<BlockedGroup> find_deadlocks(const Machine& machine, const std::vector<ThreadStatus>& statuses) {
  std::vector<BlockedGroup> groups = find_blocked_groups(machine, statuses);
  std::erase_if(groups, [](const BlockedGroup& group) { return !group.is_deadlock(); });
  return groups;
}

bool waits_for_lock(const std::vector<ThreadStatus>& statuses, const BlockedGroup& group) {
  return std::ranges::any_of(group.blocked(), [&](ThreadId thread) {
    const auto& alternatives = statuses[index(thread)].wait.alternatives;
    return !alternatives.empty() && !alternatives.front().empty() && alternatives.front().front().role == Role::lock;
  });
}

// What other processes do once a group has closed cannot open it, unless it waits for any sender.
Fidelity fidelity_of(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group) {
  const Trace& trace = machine.program().trace();
  const auto takes_any = [](const std::vector<Operation>& missing) {
    return std::ranges::count(missing, Rank::any, &Operation::source) > 0;
  };
  Fidelity worst = Fidelity::exact;
  for (const auto* threads : {&group.culprits, &group.waiters}) {
    for (const ThreadId thread : *threads) {
      const bool is_open = trace[trace[thread].process].threads.size() > 1 ||
                           std::ranges::any_of(statuses[index(thread)].wait.alternatives, takes_any);
      worst = std::max(worst, is_open ? machine.fidelity() : machine[thread].fidelity);
    }
  }
  return worst;
}

}  // namespace

std::vector<BlockedGroup> join_alike(const Machine& machine, const std::vector<BlockedGroup>& groups) {
  std::map<std::tuple<Activity, Caveat, std::set<std::uint64_t>>, std::size_t> places;
  std::vector<BlockedGroup> joined;
  for (const BlockedGroup& group : groups) {
    std::set<std::uint64_t> sites;
    // The two ends of a stuck transfer are one trouble, and so are all the ranks that left a waiter behind.
    for (const ThreadId thread : group.culprits) {
      const auto event = latest_call(machine, thread);
      if (event && group.activity != Activity::stalled && group.activity != Activity::finalized)
        sites.insert(site_key(machine.program().call(*event)));
    }
    const auto [entry, added] = places.try_emplace({group.activity, group.caveat, std::move(sites)}, joined.size());
    if (added) joined.push_back({.caveat = group.caveat});
    joined[entry->second].absorb(group);
  }
  for (BlockedGroup& group : joined) {
    for (std::vector<ThreadId>* threads : {&group.culprits, &group.waiters, &group.victims})
      std::sort(threads->begin(), threads->end());
  }
  return joined;
}

// Those that hold whatever the threads with a caveat do come first. The others are only looked for apart from them.
std::vector<BlockedGroup> deadlocked_groups(const Machine& machine, const std::vector<ThreadStatus>& statuses) {
  const auto has_caveat = [](const ThreadStatus& status) { return status.wait.caveat != Caveat::none; };
  if (std::ranges::none_of(statuses, has_caveat)) return join_alike(machine, find_deadlocks(machine, statuses));
  std::vector<ThreadStatus> sure = statuses;
  std::ranges::replace_if(sure, has_caveat, ThreadStatus{Activity::free});
  std::vector<BlockedGroup> groups = find_deadlocks(machine, sure);
  std::set<ThreadId> explained;
  for (const BlockedGroup& group : groups) explained.insert(group.culprits.begin(), group.culprits.end());
  for (BlockedGroup& group : find_deadlocks(machine, statuses)) {
    if (std::ranges::any_of(group.culprits, [&](ThreadId thread) { return explained.contains(thread); })) continue;
    for (const auto* threads : {&group.culprits, &group.waiters}) {
      for (const ThreadId thread : *threads) group.caveat = std::max(group.caveat, statuses[index(thread)].wait.caveat);
    }
    // One with no caveat of its own is waited for only by a wildcard that such a thread could serve instead.
    if (group.caveat != Caveat::none) groups.push_back(std::move(group));
  }
  return join_alike(machine, groups);
}

Diagnosis outline_group(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group) {
  Diagnosis diagnosis{.program = machine.program(),
                      .culprits = processes_of(machine.program().trace(), group.culprits)};
  CallLister calls(machine, statuses, diagnosis);
  for (const ThreadId thread : group.culprits) calls.add(thread, false);
  // A rank that has finished is at fault only together with the call that still needs it.
  for (const ThreadId thread : group.waiters) calls.add(thread, group.activity != Activity::finalized);
  for (const ThreadId thread : group.victims) calls.add(thread, true);
  return diagnosis;
}

Diagnosis diagnose_hang(const Machine& machine, const std::vector<ThreadStatus>& statuses, const BlockedGroup& group) {
  Diagnosis hang = outline_group(machine, statuses, group);
  const bool finalized = group.activity == Activity::finalized;
  const std::vector<ThreadId>& blocked = group.blocked();
  const Duration quiet = quiet_time(hang.trace(), blocked);
  hang.kind = group.is_deadlock() ? Kind::deadlock : Kind::stall;
  if (group.activity == Activity::idle) {
    hang.cause = IdleOutsideMpi{calls_of(machine, group.waiters), quiet};
  } else if (group.activity == Activity::stalled) {
    explain_stuck_calls(hang, {calls_of(machine, blocked), quiet}, machine, blocked);
  } else {
    const std::vector<const Operation*> missing = missing_operations(statuses, blocked);
    explain_deadlock(hang,
                     {calls_of(machine, blocked), finalized ? Deadlock::Need::finalized : need_of(missing), quiet},
                     machine, missing);
  }
  return hang;
}

std::vector<Diagnosis> predicted_deadlocks(const Machine& machine) {
  std::vector<Diagnosis> deadlocks;
  const std::vector<ThreadStatus> statuses = predicted_statuses(machine);
  for (const BlockedGroup& group : deadlocked_groups(machine, statuses)) {
    const Fidelity fidelity = fidelity_of(machine, statuses, group);
    if (fidelity == Fidelity::guessed) continue;
    Diagnosis& deadlock = deadlocks.emplace_back(diagnose_hang(machine, statuses, group));
    deadlock.basis = Grounds::model;
    deadlock.grade(fidelity);
    if (group.caveat != Caveat::none) {
      deadlock.make_possible(group.caveat);
    } else if (waits_for_lock(statuses, group)) {
      deadlock.make_possible(Grounds::lock_order);
    }
  }
  return deadlocks;
}

}  // namespace mpirewind
