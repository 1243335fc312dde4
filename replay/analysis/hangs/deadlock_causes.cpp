// Why the calls of a deadlock do not meet.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "replay/analysis/hangs/hangs.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t cause_remarks_max = 4;
constexpr std::size_t near_misses_max = 2;
// A wildcard further back than this has little to do with the present wait.
constexpr Position wildcard_distance_max = 64;

std::optional<NearMiss> near_miss(const Machine& machine, const Operation& receive, const Operation& message) {
  const bool same_sender = receive.source == Rank::any || receive.peer == message.owner;
  const bool same_tag = receive.tag == Tag::any || receive.tag == message.tag;
  const bool same_comm = receive.comm == message.comm;
  const bool is_partitioned = machine[receive.comm].base != CommId::none || machine[message.comm].base != CommId::none;
  if (is_partitioned && !same_comm) return std::nullopt;
  if (same_sender && same_comm && !same_tag)
    return NearMiss{message.origin, receive.owner, std::pair(message.tag, receive.tag)};
  if (same_sender && same_tag && !same_comm)
    return NearMiss{
        message.origin, receive.owner,
        std::pair(name_in(machine, message.owner, message.comm), name_in(machine, receive.owner, receive.comm))};
  if (same_tag && same_comm && !same_sender && message.complete)
    return NearMiss{message.origin, receive.owner, receive.peer};
  return std::nullopt;
}

std::optional<EventRef> earlier_wildcard(const Machine& machine, const Operation& receive) {
  const Program& program = machine.program();
  if (receive.source == Rank::any || machine.fidelity() != Fidelity::exact) return std::nullopt;
  const Handle comm = program.call(receive.origin).comm;
  EventRef event = receive.origin;
  while (event.position > 0 && receive.origin.position - --event.position <= wildcard_distance_max) {
    const Call call = program.call(event);
    const bool takes =
        call.comm == comm && call.receive.peer == Rank::any && semantics(call.function).action != Action::probe;
    const std::optional<Status> met = takes ? program.outcome(event, 0).status : std::nullopt;
    if (met && met->source == receive.source && (receive.tag == Tag::any || met->tag == receive.tag)) return event;
  }
  return std::nullopt;
}

// Why a receive or probe found nothing.
std::vector<Remark> near_misses(const Machine& machine, const Operation& receive) {
  std::vector<Remark> remarks;
  if (receive.internal || (receive.role != Role::receive && receive.role != Role::probe)) return remarks;
  if (const auto wildcard = earlier_wildcard(machine, receive))
    remarks.emplace_back(TakenByWildcard{*wildcard, receive.peer});
  for (const MatchQueue::Entry& entry : machine.matching().unexpected_at(receive.owner).entries()) {
    const Operation& message = machine[entry.operation];
    if (const auto miss = message.internal ? std::nullopt : near_miss(machine, receive, message))
      remarks.emplace_back(*miss);
    if (remarks.size() >= near_misses_max) break;
  }
  return remarks;
}

std::optional<EventRef> cancel_of_its_receive(const Machine& machine, const Operation& message) {
  const Program& program = machine.program();
  if (!program.trace().census.functions[index(Function::Cancel)]) return std::nullopt;
  for (const ThreadId thread : program.trace()[message.peer].threads) {
    for (EventRef event = machine.cursor(thread); event.position-- > 0;) {
      const Call call = program.call(event);
      const CommId comm =
          semantics(call.function).action == Action::receive ? machine.comm_of(message.peer, call.comm) : CommId::none;
      if (!accepts({comm, call.receive.peer, call.receive.tag}, {message.comm, message.source, message.tag})) continue;
      if (const RequestOutcome latest = program.outcome(event, 0); latest.cancelled) return latest.cancel;
      break;
    }
  }
  return std::nullopt;
}

// Looks for the most particular cause that the missing operations show.
class CauseFinder {
 public:
  CauseFinder(Diagnosis& deadlock, Deadlock& cause, const Machine& machine,
              const std::vector<const Operation*>& missing)
      : deadlock_(deadlock), cause_(cause), machine_(machine), program_(machine.program()), missing_(missing) {}

  void run() {
    const bool finalized = cause_.need == Deadlock::Need::finalized;
    cause_.remedy = finalized ? Remedy::compare_with_finalized : usual_remedy();
    if (held_locks() || cancels() || unequal_leaders()) return;
    if (!nearly_matching_messages()) return name_communicators();
    if (!finalized) cause_.remedy = Remedy::match_envelopes;
  }

 private:
  bool has_room() const { return deadlock_.remarks.size() < cause_remarks_max; }
  Action action_of(const Operation& operation) const {
    return exists(operation.origin) ? semantics(program_.call(operation.origin).function).action : Action::local;
  }
  bool any_from(Action action) const {
    return std::ranges::any_of(missing_, [&](const Operation* one) { return action_of(*one) == action; });
  }
  bool any_of(Role role) const { return std::ranges::count(missing_, role, &Operation::role) > 0; }

  bool held_locks() {
    std::set<std::pair<std::uint64_t, ProcessId>> named;
    std::set<ProcessId> lockers;
    std::set<ProcessId> holders;
    for (const Operation* lock : missing_) {
      if (lock->role != Role::lock) continue;
      lockers.insert(lock->owner);
      holders.insert(lock->peer);
      if (has_room() && named.emplace(site_key(program_.call(lock->origin)), lock->peer).second) name_holder(*lock);
    }
    if (holders.empty()) return false;
    cause_.remedy = std::ranges::includes(lockers, holders) ? Remedy::order_locks : Remedy::release_lock;
    cause_.lock_holders.assign(holders.begin(), holders.end());
    return true;
  }

  void name_holder(const Operation& lock) {
    std::vector<InvolvedCall>& calls = deadlock_.calls;
    const auto last = std::find_if(calls.rbegin(), calls.rend(),
                                   [&](const InvolvedCall& one) { return one.process == lock.peer && !one.victim; });
    if (last != calls.rend()) calls.insert(last.base(), {lock.peer, lock.origin, false, InvolvedCall::Relation::after});
    deadlock_.remarks.emplace_back(LockHeld{lock.origin});
  }

  bool cancels() {
    std::set<SiteId> tried;
    return std::ranges::any_of(missing_, [&](const Operation* send) {
      const auto cancel = send->role == Role::send && tried.insert(send->site).second
                              ? cancel_in_the_way(machine_, *send)
                              : std::nullopt;
      if (cancel) deadlock_.remarks.emplace_back(*cancel);
      return cancel.has_value();
    });
  }

  // Each side of an MPI_Intercomm_create is complete, and their leaders still do not meet.
  bool unequal_leaders() {
    for (const Operation* part : missing_) {
      if (action_of(*part) != Action::bridge_comms || !machine_[part->collective].full() || !has_room()) continue;
      if (program_.call(part->origin).root == as<Rank>(part->member))
        deadlock_.remarks.emplace_back(LeaderLooksFor{part->origin, part->peer});
    }
    if (deadlock_.remarks.size() < 2) deadlock_.remarks.clear();
    if (!deadlock_.remarks.empty()) cause_.remedy = Remedy::match_leaders;
    return !deadlock_.remarks.empty();
  }

  bool nearly_matching_messages() {
    // A loop that drives a send often probes for something else as well, such as an order to stop.
    std::set<ThreadId> senders;
    for (const Operation* one : missing_) {
      if (one->role == Role::send) senders.insert(one->origin.thread);
    }
    std::set<SiteId> explained;
    for (const Operation* receive : missing_) {
      const bool is_aside = receive->role == Role::probe && senders.contains(receive->origin.thread);
      if (!has_room() || !exists(receive->origin) || is_aside || explained.contains(receive->site)) continue;
      for (Remark& remark : near_misses(machine_, *receive)) {
        explained.insert(receive->site);
        deadlock_.remarks.push_back(std::move(remark));
      }
    }
    return !explained.empty();
  }

  Remedy usual_remedy() const {
    if (any_from(Action::generalised)) return Remedy::complete_generalised;
    if (any_of(Role::local) && any_from(Action::start)) return Remedy::mark_partitions;
    if (any_from(Action::window_start)) return Remedy::post_first;
    if (any_from(Action::window_post)) return Remedy::complete_first;
    if (!any_of(Role::participant)) return any_of(Role::send) ? Remedy::receive_first : Remedy::send_first;
    return any_of(Role::send) || any_of(Role::receive) || any_of(Role::probe) ? Remedy::finish_message_first
                                                                              : Remedy::order_collectives;
  }

  void name_communicators() {
    std::set<SiteId> named;
    for (const Operation* operation : missing_) {
      if (operation->comm == CommId::none || !exists(operation->origin) || !has_room()) continue;
      const EventRef maker = name_in(machine_, operation->owner, operation->comm).maker;
      if (exists(maker) && named.insert(program_.call(maker).site).second)
        deadlock_.remarks.emplace_back(OnCommunicator{operation->origin, {maker}});
    }
  }

  Diagnosis& deadlock_;
  Deadlock& cause_;
  const Machine& machine_;
  const Program& program_;
  const std::vector<const Operation*>& missing_;
};

}  // namespace

std::optional<CancelInTheWay> cancel_in_the_way(const Machine& machine, const Operation& message) {
  const EventRef of_send = machine.program().outcome(message.origin, message.part).cancel;
  const EventRef cancel = exists(of_send) ? of_send : cancel_of_its_receive(machine, message).value_or(EventRef());
  return exists(cancel) ? std::optional(CancelInTheWay{cancel, message.origin, !exists(of_send)}) : std::nullopt;
}

void explain_deadlock(Diagnosis& deadlock, Deadlock cause, const Machine& machine,
                      const std::vector<const Operation*>& missing) {
  CauseFinder(deadlock, cause, machine, missing).run();
  deadlock.cause = std::move(cause);
}

}  // namespace mpirewind
