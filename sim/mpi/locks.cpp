#include "sim/mpi/locks.hpp"

#include <algorithm>

#include "sim/mpi/epochs.hpp"

namespace mpirewind::mpi {
namespace {

bool targets_overlap(Rank one, Rank other) { return one == other || one == Rank::any || other == Rank::any; }

}  // namespace

bool Locks::Window::conflicts_with(const Lock& wanted) const {
  const std::multiset<Rank>& locked = wanted.exclusive ? targets : exclusive_targets;
  return wanted.target == Rank::any ? !locked.empty() : locked.contains(wanted.target) || locked.contains(Rank::any);
}

void Locks::Window::hold(std::vector<Lock>::iterator wanted) {
  held.emplace(wanted->owner, *wanted);
  targets.insert(wanted->target);
  if (wanted->exclusive) exclusive_targets.insert(wanted->target);
  waiting.erase(wanted);
}

void Locks::Window::grant(std::vector<Lock>::iterator wanted, State& state) {
  ++granted;
  state.complete(wanted->request);
  hold(wanted);
}

void Locks::Window::grant_all(State& state, Environment& environment) {
  const bool order_matters = state.program->orders().locks;
  for (std::ptrdiff_t next = 0; next < std::ssize(waiting);) {
    const auto wanted = waiting.begin() + next;
    const Option now{granted, wanted->request};
    if (!may_grant(*wanted) || (order_matters && !environment.choose({Freedom::lock, wanted->origin, 0, {&now, 1}}))) {
      ++next;
      continue;
    }
    grant(wanted, state);
    if (order_matters) next = 0;  // it may now be the turn of one that was passed over
  }
}

void Locks::lock(const Step& step, const Membership& window, State& state, Environment& environment) {
  if (step.call.send.peer == Rank::null) return;
  const OperationId request = state.add_operation(Role::lock, step.event);
  state.operations[request].comm = window.comm;
  state.operations[request].member = window.member;
  state.await(step.event.thread, request);
  Window& locks = windows_[window.comm];
  locks.waiting.push_back({.owner = step.process,
                           .target = step.call.send.peer,
                           .exclusive = step.call.value == 1,
                           .grantable = step.call.outcome != Outcome::unfinished,
                           .origin = step.event,
                           .request = request});
  locks.grant_all(state, environment);
}

void Locks::unlock(const Step& step, CommId window, State& state, Environment& environment) {
  if (step.call.outcome == Outcome::unfinished) return;
  Window& locks = windows_[window];
  for (auto [entry, end] = locks.held.equal_range(step.process); entry != end;) {
    const Lock& lock = entry->second;
    if (lock.target != step.call.send.peer) {
      ++entry;
      continue;
    }
    locks.targets.extract(lock.target);
    if (lock.exclusive) locks.exclusive_targets.extract(lock.target);
    entry = locks.held.erase(entry);
  }
  locks.grant_all(state, environment);
}

void Locks::force(OperationId request, const State& state) {
  Window& locks = windows_[state.operations[request].comm];
  const auto wanted = std::ranges::find(locks.waiting, request, &Lock::request);
  if (wanted != locks.waiting.end()) locks.hold(wanted);
}

std::vector<Operation> Locks::in_the_way_of(ThreadId thread, const State& state) const {
  std::vector<Operation> obstacles;
  for (const auto& entry : windows_) {
    const CommId window = entry.first;
    const Window& locks = entry.second;
    // The machine has granted it, but the library may not have.
    const auto may_still_wait = [&](const Lock& lock) {
      const std::optional<Rank> target = pending_target(lock.origin.thread, window, state);
      return target && targets_overlap(*target, lock.target);
    };
    const auto add_holders = [&](const Lock& wanted) {
      if (wanted.origin.thread != thread || !locks.conflicts_with(wanted)) return;
      for (const auto& [holder, held] : locks.held) {
        if (!targets_overlap(held.target, wanted.target) || !(held.exclusive || wanted.exclusive) ||
            may_still_wait(held)) {
          continue;
        }
        obstacles.push_back(
            {.role = Role::lock, .owner = wanted.owner, .peer = holder, .comm = window, .origin = held.origin});
      }
    };
    for (auto [own, end] = locks.held.equal_range(state.threads[thread].process); own != end; ++own) {
      if (may_still_wait(own->second)) add_holders(own->second);
    }
    std::ranges::for_each(locks.waiting, add_holders);
  }
  return obstacles;
}

std::size_t Locks::count_open(ProcessId process) const {
  std::size_t count = 0;
  for (const auto& [window, locks] : windows_)
    count +=
        locks.held.count(process) + static_cast<std::size_t>(std::ranges::count(locks.waiting, process, &Lock::owner));
  return count;
}

void Locks::list_questions(std::vector<OpenQuestion>& open, const State& /*state*/) const {
  for (const auto& [window, locks] : windows_) {
    for (const Lock& wanted : locks.waiting) {
      const Option now{locks.granted, wanted.request};
      if (locks.may_grant(wanted)) open.emplace_back(Question{Freedom::lock, wanted.origin, 0, {&now, 1}});
    }
  }
}

bool Locks::take(const Choice& choice, State& state, Environment& environment) {
  for (auto& [window, locks] : windows_) {
    const auto wanted = std::ranges::find(locks.waiting, choice.event, &Lock::origin);
    if (wanted == locks.waiting.end() || !locks.may_grant(*wanted) || choice.answer != locks.granted) continue;
    locks.grant(wanted, state);
    locks.grant_all(state, environment);
    return true;
  }
  return false;
}

// Any member of the window may take a turn before it.
std::vector<ProcessId> Locks::later_sources(const OpenQuestion& question, const State& state) const {
  const OperationId request = state.threads[question.name.event.thread].awaited.front();
  return state.comms[state.operations[request].comm].members;
}

}  // namespace mpirewind::mpi
