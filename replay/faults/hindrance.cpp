#include "replay/faults/hindrance.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "replay/explain/standings.hpp"

namespace mpirewind {
namespace {

constexpr std::array knot_lists{&Knot::culprits, &Knot::waiters, &Knot::victims};

class HindranceTracer {
 public:
  explicit HindranceTracer(const TimedRun& run)
      : run_(&run), machine_(&run.machine()), found_{predicted_standings(run.machine())} {
    for (const Casualty& casualty : run.casualties()) note(casualty);
    for (const Stranded& message : run.stranded()) note(message);
  }

  Hindrances trace() && {
    for (std::size_t thread = 0; thread < machine_->thread_count(); ++thread) judge(as<ThreadId>(thread));
    std::vector<bool> knotted(machine_->thread_count());
    for (const Knot& knot : find_knots(*machine_, found_.standings)) {
      for (const auto list : knot_lists) {
        for (const ThreadId thread : knot.*list) knotted[index(thread)] = true;
      }
      const auto cause = causes_.find(knot.culprits.front());
      if (cause != causes_.end()) {
        absorb(found_.by_fault[cause->second], knot);
      } else if (knot.plight == Plight::waiting || knot.plight == Plight::gone) {
        found_.deadlocks.push_back(knot);
      }
    }
    found_.bystanders = threads_in(*machine_, Phase::blocked);
    std::erase_if(found_.bystanders, [&](ThreadId thread) { return knotted[index(thread)]; });
    return std::move(found_);
  }

 private:
  static void absorb(Knot& whole, const Knot& part) {
    whole.plight = part.plight;
    for (const auto list : knot_lists) {
      (whole.*list).insert((whole.*list).end(), (part.*list).begin(), (part.*list).end());
    }
  }

  void note(const Casualty& casualty) {
    const bool dead = machine_->phase(casualty.event.thread) == Phase::dead;
    const ThreadId thread =
        dead ? machine_->program().trace()[casualty.process].threads.front() : casualty.event.thread;
    found_.standings[index(thread)] = {dead ? Plight::crashed : Plight::idle};
    if (machine_->phase(thread) == Phase::dead || !causes_.contains(thread)) causes_[thread] = casualty.fault;
    out_of_action_.insert(casualty.process);
  }

  void note(const Stranded& message) {
    const Passage& passage = message.passage;
    // What a process that is paused for good cannot send or take is that process's doing.
    const Fault& fault = run_->injector().faults()[message.fault];
    if (fault.kind() == FaultKind::pause && out_of_action_.contains(fault.process)) return;
    if (passage.send != OperationId::none) {
      sends_.emplace(passage.send, &message);
      return;
    }
    seats_.emplace(std::pair(passage.meeting, passage.to), &message);
    if (passage.attended) seats_.emplace(std::pair(passage.meeting, passage.from), &message);
  }

  const Stranded* stranded_for(OperationId id) const {
    const Operation& operation = (*machine_)[id];
    if (operation.role == Role::seat) {
      const auto found = seats_.find({operation.meeting, operation.owner});
      return found == seats_.end() ? nullptr : found->second;
    }
    const auto found = sends_.find(operation.role == Role::send ? id : operation.partner);
    return found == sends_.end() ? nullptr : found->second;
  }

  // The first member that is out of action or waits for a stranded message.
  ProcessId obstacle_in(MeetingId meeting) {
    const auto [entry, is_new] = obstacles_.try_emplace(meeting, ProcessId::none);
    if (!is_new) return entry->second;
    const std::vector<ProcessId>& members = (*machine_)[(*machine_)[meeting].comm].members;
    const auto found = std::ranges::find_if(members, [&](ProcessId member) {
      return out_of_action_.contains(member) || seats_.contains({meeting, member});
    });
    return entry->second = found == members.end() ? ProcessId::none : *found;
  }

  // The process that keeps an operation from completing although MPI's rules would let it.
  ProcessId obstacle_to(const Operation& operation) {
    if (operation.role == Role::seat) return obstacle_in(operation.meeting);
    return out_of_action_.contains(operation.peer) ? operation.peer : ProcessId::none;
  }

  void judge(ThreadId thread) {
    if (machine_->phase(thread) != Phase::blocked) return;
    Standing& standing = found_.standings[index(thread)];
    std::vector<Operation> obstacles;
    for (const OperationId id : machine_->awaited(thread)) {
      const Operation& operation = (*machine_)[id];
      if (operation.complete) continue;
      if (const Stranded* message = stranded_for(id)) {
        standing = {Plight::stalled};
        causes_[thread] = message->fault;
        found_.messages.emplace(message->fault, &message->passage);
        return;
      }
      if (const ProcessId obstacle = obstacle_to(operation); obstacle != ProcessId::none)
        obstacles.push_back({.owner = operation.owner, .peer = obstacle});
    }
    if (!obstacles.empty() && standing.plight != Plight::gone) standing = {Plight::waiting, {{obstacles}}};
  }

  const TimedRun* run_;
  const Machine* machine_;
  Hindrances found_;
  std::map<ThreadId, std::size_t> causes_;
  std::set<ProcessId> out_of_action_;
  std::map<OperationId, const Stranded*> sends_;
  std::map<std::pair<MeetingId, ProcessId>, const Stranded*> seats_;
  std::map<MeetingId, ProcessId> obstacles_;
};

}  // namespace

Hindrances trace_hindrances(const TimedRun& run) { return HindranceTracer(run).trace(); }

}  // namespace mpirewind
