#include "replay/faults/fault_targets.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "replay/analysis/hangs/thread_status.hpp"
#include "sim/mpi/waits.hpp"
#include "sim/run/strategies/guided.hpp"

namespace mpirewind {
namespace {

constexpr std::array group_lists{&BlockedGroup::culprits, &BlockedGroup::waiters, &BlockedGroup::victims};

class FaultTargetFinder {
 public:
  explicit FaultTargetFinder(const RunOutcome& run)
      : run_(&run), machine_(&run.machine), found_{predicted_statuses(run.machine)} {
    for (const Casualty& casualty : run.timed->casualties) note(casualty);
    for (const Stranded& message : run.timed->stranded) note(message);
  }

  FaultTargets trace() && {
    for (std::size_t thread = 0; thread < machine_->thread_count(); ++thread) judge(as<ThreadId>(thread));
    std::vector<bool> knotted(machine_->thread_count());
    for (const BlockedGroup& group : find_blocked_groups(*machine_, found_.statuses)) {
      for (const auto list : group_lists) {
        for (const ThreadId thread : group.*list) knotted[index(thread)] = true;
      }
      const auto cause = causes_.find(group.culprits.front());
      if (cause != causes_.end()) {
        absorb(found_.by_fault[cause->second], group);
      } else if (group.activity == Activity::waiting || group.activity == Activity::finalized) {
        found_.deadlocks.push_back(group);
      }
    }
    found_.bystanders = threads_in(*machine_, Phase::blocked);
    std::erase_if(found_.bystanders, [&](ThreadId thread) { return knotted[index(thread)]; });
    return std::move(found_);
  }

 private:
  static void absorb(BlockedGroup& whole, const BlockedGroup& part) {
    whole.activity = part.activity;
    for (const auto list : group_lists) {
      (whole.*list).insert((whole.*list).end(), (part.*list).begin(), (part.*list).end());
    }
  }

  void note(const Casualty& casualty) {
    const bool dead = machine_->phase(casualty.event.thread) == Phase::dead;
    const ThreadId thread =
        dead ? machine_->program().trace()[casualty.process].threads.front() : casualty.event.thread;
    found_.statuses[index(thread)] = {dead ? Activity::crashed : Activity::idle};
    if (machine_->phase(thread) == Phase::dead || !causes_.contains(thread)) causes_[thread] = casualty.fault;
    out_of_action_.insert(casualty.process);
  }

  void note(const Stranded& stranded) {
    const TimedMessage& message = stranded.message;
    // What a process that is paused for good cannot send or take is that process's doing.
    const Fault& fault = run_->timed->faults[stranded.fault];
    if (fault.kind() == FaultKind::pause && out_of_action_.contains(fault.process)) return;
    if (message.send != OperationId::none) {
      sends_.emplace(message.send, &stranded);
      return;
    }
    participants_.emplace(std::pair(message.collective, message.to), &stranded);
    if (message.attended) participants_.emplace(std::pair(message.collective, message.from), &stranded);
  }

  const Stranded* stranded_for(OperationId id) const {
    const Operation& operation = (*machine_)[id];
    if (operation.role == Role::participant) {
      const auto found = participants_.find({operation.collective, operation.owner});
      return found == participants_.end() ? nullptr : found->second;
    }
    const auto found = sends_.find(operation.role == Role::send ? id : operation.partner);
    return found == sends_.end() ? nullptr : found->second;
  }

  // The process that keeps an operation from completing although MPI's rules would let it: the first party to it that
  // is out of action, or that waits for a stranded message of the same collective.
  ProcessId obstacle_to(const Operation& operation) {
    const CollectiveId collective = operation.collective;
    if (const auto known = obstacles_.find(collective); known != obstacles_.end()) return known->second;
    const std::span<const ProcessId> parties = parties_to(*machine_, operation);
    const auto found = std::ranges::find_if(parties, [&](ProcessId party) {
      return out_of_action_.contains(party) || participants_.contains({collective, party});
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
      if (const Stranded* message = stranded_for(id)) {
        status = {Activity::stalled};
        causes_[thread] = message->fault;
        found_.messages.emplace(message->fault, &message->message);
        return;
      }
      if (const ProcessId obstacle = obstacle_to(operation); obstacle != ProcessId::none)
        obstacles.push_back({.owner = operation.owner, .peer = obstacle});
    }
    if (!obstacles.empty() && status.activity != Activity::finalized) status = {Activity::waiting, {{obstacles}}};
  }

  const RunOutcome* run_;
  const Machine* machine_;
  FaultTargets found_;
  std::map<ThreadId, std::size_t> causes_;
  std::set<ProcessId> out_of_action_;
  std::map<OperationId, const Stranded*> sends_;
  std::map<std::pair<CollectiveId, ProcessId>, const Stranded*> participants_;
  std::map<CollectiveId, ProcessId> obstacles_;
};

}  // namespace

FaultTargets find_fault_targets(const RunOutcome& run) { return FaultTargetFinder(run).trace(); }

}  // namespace mpirewind
