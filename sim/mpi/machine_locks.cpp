// Locks on windows (MPI 4.1, section 12.5.3). The machine takes a lock in the call that asks for it. A library may
// instead put that off until an access, a flush or the unlock, so a recording can end in any of those.
#include <algorithm>
#include <utility>

#include "sim/mpi/machine.hpp"

namespace mpirewind {
namespace {

bool targets_overlap(Rank one, Rank other) { return one == other || one == Rank::any || other == Rank::any; }

}  // namespace

bool Machine::Lock::excludes(const Lock& other) const {
  return waiting == OperationId::none && targets_overlap(target, other.target) && (exclusive || other.exclusive);
}

void Machine::request_lock(const Step& step, const Membership& window) {
  if (step.call.send.peer == Rank::null) return;
  const OperationId waiting = new_operation(Role::lock, step.event, 0);
  operations_[waiting].comm = window.comm;
  operations_[waiting].member = window.member;
  await(step.event.thread, waiting);
  locks_[window.comm].all.push_back({step.process, step.call.send.peer, step.call.value == 1, waiting, step.event,
                                     step.call.outcome != Outcome::unfinished});
  grant_locks(window.comm);
}

void Machine::release_lock(const Step& step, CommId window) {
  if (step.call.outcome == Outcome::unfinished) return;
  std::erase_if(locks_[window].all, [&](const Lock& lock) {
    return lock.holder == step.process && lock.target == step.call.send.peer && lock.waiting == OperationId::none;
  });
  grant_locks(window);
}

bool Machine::WindowLocks::may_grant(const Lock& wanted) const {
  return wanted.waiting != OperationId::none && wanted.grantable &&
         std::ranges::none_of(all, [&](const Lock& held) { return held.excludes(wanted); });
}

// Where the order does not matter, locks go to those who asked first.
void Machine::grant_locks(CommId window) {
  WindowLocks& locks = locks_[window];
  for (std::size_t next = 0; next < locks.all.size();) {
    Lock& wanted = locks.all[next++];
    if (!locks.may_grant(wanted)) continue;
    if (program_->orders().locks) {
      const Option now{locks.granted, wanted.waiting};
      if (!driver_->choose(*this, {Freedom::lock, wanted.origin, 0, {&now, 1}})) continue;
      next = 0;  // it may now be the turn of one that was passed over
    }
    ++locks.granted;
    mark_complete(std::exchange(wanted.waiting, OperationId::none));
  }
}

void Machine::list_lock_choices(std::vector<Choice>& choices) const {
  for (const auto& [window, locks] : locks_) {
    for (const Lock& wanted : locks.all) {
      if (locks.may_grant(wanted)) choices.push_back({Freedom::lock, wanted.origin, 0, locks.granted});
    }
  }
}

bool Machine::take_lock(const Choice& choice) {
  for (auto& [window, locks] : locks_) {
    const auto wanted = std::ranges::find(locks.all, choice.event, &Lock::origin);
    if (wanted == locks.all.end() || !locks.may_grant(*wanted) || choice.answer != locks.granted) continue;
    ++locks.granted;
    mark_complete(std::exchange(wanted->waiting, OperationId::none));
    grant_locks(window);
    return true;
  }
  return false;
}

std::vector<Operation> Machine::locks_in_the_way(ThreadId thread) const {
  std::vector<Operation> held_by_others;
  for (const auto& [window, locks] : locks_) {
    const auto may_still_wait = [&, on = window](ThreadId one, const Lock& lock) {
      const std::optional<Rank> target = pending_target(one, on);
      return target && targets_overlap(*target, lock.target);
    };
    for (const Lock& wanted : locks.all) {
      if (wanted.origin.thread != thread || (wanted.waiting == OperationId::none && !may_still_wait(thread, wanted)))
        continue;
      for (const Lock& held : locks.all) {
        if (&held == &wanted || !held.excludes(wanted) || may_still_wait(held.origin.thread, held)) continue;
        held_by_others.push_back(
            {.role = Role::lock, .owner = wanted.holder, .peer = held.holder, .comm = window, .origin = held.origin});
      }
    }
  }
  return held_by_others;
}

}  // namespace mpirewind
