#include "replay/analysis/hangs/hang_causes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "replay/analysis/hangs/near_miss.hpp"
#include "replay/analysis/hangs/phrases.hpp"
#include "traces/describe.hpp"

namespace mpirewind {
namespace {

constexpr std::size_t cause_notes_max = 4;

class CauseFinder {
 public:
  CauseFinder(Finding& finding, const Machine& machine, const std::vector<const Operation*>& missing)
      : finding_(finding),
        machine_(machine),
        program_(machine.program()),
        trace_(program_.trace()),
        missing_(missing) {}

  void run() {
    if (held_locks() || cancels() || unequal_leaders() || nearly_matching_messages()) return;
    if (finding_.advice.empty()) finding_.advice.emplace_back(usual_advice());
    name_communicators();
  }

 private:
  bool has_room() const { return finding_.notes.size() < cause_notes_max; }
  Action action_of(const Operation& operation) const {
    return operation.origin.thread == ThreadId::none ? Action::local
                                                     : semantics(program_.call(operation.origin).function).action;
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
    finding_.advice = {std::ranges::includes(lockers, holders)
                           ? "take the locks in the same order on every rank, or hold one at a time"
                           : fmt::format("let {} release the lock before waiting for a rank that needs it",
                                         describe(trace_, std::vector(holders.begin(), holders.end())))};
    return true;
  }

  void name_holder(const Operation& lock) {
    Site site = site_at(trace_, lock.origin);
    site.text.insert(0, "after ");
    const auto is_holders = [&](const Site& one) { return one.process == site.process && !one.victim; };
    const auto last = std::find_if(finding_.sites.rbegin(), finding_.sites.rend(), is_holders);
    if (last != finding_.sites.rend()) finding_.sites.insert(last.base(), std::move(site));
    const Call held = program_.call(lock.origin);
    finding_.notes.push_back(fmt::format(
        "{} holds {} lock on {} since {}", who(trace_, lock.peer), held.value == 1 ? "an exclusive" : "a shared",
        held.send.peer == Rank::any ? "every target" : "target " + describe(held.send.peer),
        call_at(trace_, lock.origin)));
  }

  bool cancels() {
    std::set<SiteId> tried;
    return std::ranges::any_of(missing_, [&](const Operation* send) {
      return send->role == Role::send && tried.insert(send->site).second && note_cancel(finding_, machine_, *send);
    });
  }

  // Each side of an MPI_Intercomm_create is complete, and their leaders still do not meet.
  bool unequal_leaders() {
    for (const Operation* part : missing_) {
      if (action_of(*part) != Action::bridge_comms || !machine_[part->collective].full()) continue;
      const Call call = program_.call(part->origin);
      if (raw(call.root) != static_cast<std::int64_t>(part->member) || !has_room()) continue;
      finding_.notes.push_back(fmt::format("the leader {} looks for {} with tag {}", who(trace_, part->owner),
                                           who(trace_, part->peer), describe(call.send.tag)));
    }
    if (finding_.notes.size() < 2) finding_.notes.clear();
    if (finding_.notes.empty()) return false;
    finding_.advice = {"let the two leaders name each other, with the same tag and the same peer communicator"};
    return true;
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
      if (!has_room() || receive->origin.thread == ThreadId::none || is_aside || explained.contains(receive->site))
        continue;
      for (std::string& note : near_misses(machine_, *receive)) {
        explained.insert(receive->site);
        finding_.notes.push_back(std::move(note));
      }
    }
    if (explained.empty()) return false;
    if (finding_.advice.empty())
      finding_.advice = {"make the send and the receive agree, or give each kind of message a tag of its own"};
    return true;
  }

  const char* usual_advice() const {
    if (any_from(Action::window_start))
      return "MPI_Win_start may wait for its targets, so let them call MPI_Win_post before they wait for anything";
    if (any_from(Action::window_post))
      return "the end of an exposure epoch waits for its origins, so let them call MPI_Win_complete before they wait";
    if (any_of(Role::participant))
      return any_of(Role::send) || any_of(Role::receive) || any_of(Role::probe)
                 ? "any collective may wait for all members, so finish this message on the same side of it on both "
                   "ranks"
                 : "any collective may wait for all members, so make these calls in the same order on every rank";
    if (any_of(Role::send)) return "use MPI_Sendrecv, or post the receive first with MPI_Irecv";
    return "let one of these ranks send before it waits, or use MPI_Sendrecv";
  }

  void name_communicators() {
    std::set<SiteId> named;
    for (const Operation* operation : missing_) {
      if (operation->comm == CommId::none || operation->origin.thread == ThreadId::none || !has_room()) continue;
      const EventRef maker = machine_[operation->comm].origin;
      if (maker.thread == ThreadId::none || !named.insert(program_.call(maker).site).second) continue;
      finding_.notes.push_back(fmt::format("{} of {} is on {}", call_at(trace_, operation->origin),
                                           who(trace_, operation->owner), describe_comm(machine_, operation->comm)));
    }
  }

  Finding& finding_;
  const Machine& machine_;
  const Program& program_;
  const Trace& trace_;
  const std::vector<const Operation*>& missing_;
};

}  // namespace

void add_cause(Finding& finding, const Machine& machine, const std::vector<const Operation*>& missing) {
  CauseFinder(finding, machine, missing).run();
}

}  // namespace mpirewind
