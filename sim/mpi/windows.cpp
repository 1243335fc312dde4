
#include "sim/mpi/windows.hpp"

#include <algorithm>

namespace mpirewind::mpi {
namespace {

constexpr auto posted_tag = as<Tag>(0);
constexpr auto completed_tag = as<Tag>(1);

// A library may open an epoch only when an access needs it. So if the thread's record ends in a call on this window
// that needs one, or in a wait for such a call, this is the target whose lock or post it may still be waiting for.
std::optional<Rank> pending_target(ThreadId thread, CommId window, const State& state) {
  const Program& program = *state.program;
  if (state[thread].phase != Phase::ended || program.length(thread) == 0) return std::nullopt;
  std::vector<EventRef> calls{{thread, program.length(thread) - 1}};
  if (program.call(calls.front()).outcome != Outcome::unfinished) return std::nullopt;
  for (const OperationId request : state[thread].awaited) calls.push_back(state[request].origin);
  std::optional<Rank> target;
  for (const EventRef event : calls) {
    const Call& call = program.call(event);
    const Semantics& meaning = semantics(call.function);
    const bool needs_epoch = meaning.action == Action::window_access || meaning.action == Action::window_unlock ||
                             meaning.action == Action::window_complete || meaning.variant == Variant::flush;
    if (!needs_epoch || state.comms.membership(state[thread].process, call.comm).comm != window) continue;
    target =
        call.send.peer != Rank::none && target.value_or(call.send.peer) == call.send.peer ? call.send.peer : Rank::any;
  }
  return target;
}

bool targets_overlap(Rank one, Rank other) { return one == other || one == Rank::any || other == Rank::any; }

Question laziness_question(const State& state) {
  return {Freedom::lazy_lock, state.program->orders().unused_lock.value(), 0, {{0}, {1}}, 0};
}

}  // namespace

Windows::Windows(const State& state) {
  if (!state.explores || !state.program->orders().unused_lock) lazy_ = false;
}

bool Windows::enter(const Step& step, Matching& matching, State& state) {
  const Membership window = state.comms.membership(step.process, step.call.comm);
  if (window.comm == CommId::none) return false;
  switch (step.meaning.action) {
    case Action::window_lock: lock(step, window, state); break;
    case Action::window_unlock: unlock(step, window.comm, state); break;
    default: synchronise(step, window, matching, state);
  }
  return true;
}

void Windows::synchronise(const Step& step, const Membership& window, Matching& matching, State& state) {
  const auto signal = [&](ListId group, Role role, Tag tag) {
    std::vector<OperationId> signals;
    const Communicator& comm = state[window.comm];
    Operation message{.role = role,
                      .internal = true,
                      .comm = window.comm,
                      .member = window.member,
                      .tag = tag,
                      .site = step.call.site};
    for (const std::int64_t rank : state.trace().lists[group]) {
      message.peer = comm.process_of(window.member, as<Rank>(rank));
      if (message.peer == ProcessId::none) continue;
      message.source = role == Role::send ? comm.rank_of(window.member) : as<Rank>(rank);
      const auto part = static_cast<std::uint32_t>(2 * signals.size() + (role == Role::send ? 1 : 0));
      signals.push_back(matching.start(message, step.event, part, state));
    }
    return signals;
  };
  const auto send_to = [&](ListId group, Tag tag) {
    for (const OperationId send : signal(group, Role::send, tag)) state.release(send);
  };
  const auto await = [&](const std::vector<OperationId>& receives) {
    for (const OperationId receive : receives) state.await(step.event.thread, receive);
  };
  Epoch& epoch = epochs_[{step.process, window.comm}];
  const bool checked = step.call.value != 1;  // no MPI_MODE_NOCHECK
  const Action action = step.meaning.action;
  if (action == Action::window_post) {
    epoch.exposure = signal(step.call.items, Role::receive, completed_tag);
    if (checked) send_to(step.call.items, posted_tag);
  } else if (action == Action::window_start) {
    epoch.access = step.call.items;
    if (checked) await(signal(step.call.items, Role::receive, posted_tag));
  } else if (action == Action::window_wait) {
    await(std::exchange(epoch.exposure, {}));
  } else if (step.call.outcome != Outcome::unfinished) {
    send_to(std::exchange(epoch.access, ListId::none), completed_tag);
  }
}

std::span<const OperationId> Windows::exposure(ProcessId process, CommId window) const {
  const auto found = epochs_.find({process, window});
  return found == epochs_.end() ? std::span<const OperationId>() : found->second.exposure;
}

std::vector<Operation> Windows::missing_posts(ThreadId thread, const Matching& matching, const State& state) const {
  std::vector<Operation> missing;
  if (epochs_.empty()) return missing;
  for (const MatchQueue::Entry& entry : matching.posted_at(state[thread].process).entries()) {
    const Operation& signal = state[entry.operation];
    if (!signal.internal || signal.tag != posted_tag) continue;
    const std::optional<Rank> target = pending_target(thread, signal.comm, state);
    if (target == Rank::any || target == signal.source) missing.push_back(signal);
  }
  return missing;
}

std::size_t Windows::count_epochs(ProcessId process) const {
  return static_cast<std::size_t>(std::ranges::count_if(epochs_, [&](const auto& entry) {
    return entry.first.first == process && (entry.second.access != ListId::none || !entry.second.exposure.empty());
  }));
}

bool Windows::Locks::conflicts_with(const Lock& wanted) const {
  const std::multiset<Rank>& locked = wanted.exclusive ? targets : exclusive_targets;
  return wanted.target == Rank::any ? !locked.empty() : locked.contains(wanted.target) || locked.contains(Rank::any);
}

void Windows::Locks::hold(std::vector<Lock>::iterator wanted) {
  if (!wanted->is_unlocked) {
    held.emplace(wanted->owner, *wanted);
    targets.insert(wanted->target);
    if (wanted->exclusive) exclusive_targets.insert(wanted->target);
  }
  waiting.erase(wanted);
}

void Windows::Locks::grant(std::vector<Lock>::iterator wanted, State& state) {
  ++granted;
  state.complete(wanted->request);
  hold(wanted);
}

void Windows::Locks::grant_all(State& state) {
  const bool order_matters = state.program->orders().locks;
  for (std::ptrdiff_t next = 0; next < std::ssize(waiting);) {
    const auto wanted = waiting.begin() + next;
    if (!may_grant(*wanted) || (order_matters && !state.ask(question_of(*wanted)))) {
      ++next;
      continue;
    }
    grant(wanted, state);
    if (order_matters) next = 0;  // it may now be the turn of one that was passed over
  }
}

void Windows::lock(const Step& step, const Membership& window, State& state) {
  if (step.call.send.peer == Rank::null) return;
  const Rank target = step.call.send.peer;
  const Lock wanted{.owner = step.process,
                    .target = target,
                    .exclusive = locks_exclusively(step.call),
                    .is_remote = target != Rank::any && target != state[window.comm].rank_of(window.member),
                    .origin = step.event};
  if (lazy_ == true && wanted.is_remote) return locks_[window.comm].put_off.push_back(wanted);
  await(wanted, step, window, state);
  if (lazy_) return locks_[window.comm].grant_all(state);
  if (const auto answer = state.ask(laziness_question(state))) decide_laziness(*answer == 1, state);
}

void Windows::await(Lock wanted, const Step& step, const Membership& window, State& state) {
  wanted.grantable = step.call.outcome != Outcome::unfinished;
  wanted.awaited_in = step.event;
  wanted.part = static_cast<std::uint32_t>(state[step.event.thread].awaited.size());
  wanted.request = state.add({.role = Role::lock, .comm = window.comm, .member = window.member}, step.event);
  state.await(step.event.thread, wanted.request);
  locks_[window.comm].waiting.push_back(wanted);
}

void Windows::decide_laziness(bool lazy, State& state) {
  lazy_ = lazy;
  for (auto& entry : locks_) {
    Locks& locks = entry.second;
    std::erase_if(locks.waiting, [&](const Lock& wanted) {
      if (!lazy || !wanted.is_remote) return false;
      state.complete(wanted.request);
      locks.put_off.push_back(wanted);
      return true;
    });
    locks.grant_all(state);
  }
}

void Windows::await_needed(const Step& step, State& state) {
  const Membership window = state.comms.membership(step.process, step.call.comm);
  const auto locks = locks_.find(window.comm);
  if (locks == locks_.end()) return;
  const std::size_t taken = std::erase_if(locks->second.put_off, [&](Lock wanted) {
    if (wanted.owner != step.process || !needs_lock(step.meaning, step.call.send.peer, wanted.target)) return false;
    wanted.is_unlocked = step.meaning.action == Action::window_unlock;
    await(wanted, step, window, state);
    return true;
  });
  if (taken > 0) locks->second.grant_all(state);
}

void Windows::unlock(const Step& step, CommId window, State& state) {
  if (step.call.outcome == Outcome::unfinished) return;
  Locks& locks = locks_[window];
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
  if (lazy_) locks.grant_all(state);
}

void Windows::force_lock(OperationId request, const State& state) {
  Locks& locks = locks_[state[request].comm];
  const auto wanted = std::ranges::find(locks.waiting, request, &Lock::request);
  if (wanted != locks.waiting.end()) locks.hold(wanted);
}

std::vector<Operation> Windows::in_the_way_of(ThreadId thread, const State& state) const {
  std::vector<Operation> obstacles;
  for (const auto& entry : locks_) {
    const CommId window = entry.first;
    const Locks& locks = entry.second;
    // The machine has granted it, but the library may not have.
    const auto may_still_wait = [&](const Lock& lock) {
      const std::optional<Rank> target = pending_target(lock.origin.thread, window, state);
      return target && targets_overlap(*target, lock.target);
    };
    const auto add_holders = [&](const Lock& wanted) {
      if (wanted.awaited_in.thread != thread || !locks.conflicts_with(wanted)) return;
      for (const auto& [holder, held] : locks.held) {
        if (!targets_overlap(held.target, wanted.target) || !(held.exclusive || wanted.exclusive) ||
            may_still_wait(held)) {
          continue;
        }
        obstacles.push_back(
            {.role = Role::lock, .owner = wanted.owner, .peer = holder, .comm = window, .origin = held.origin});
      }
    };
    for (auto [own, end] = locks.held.equal_range(state[thread].process); own != end; ++own) {
      if (may_still_wait(own->second)) add_holders(own->second);
    }
    std::ranges::for_each(locks.waiting, add_holders);
  }
  return obstacles;
}

std::size_t Windows::count_locks(ProcessId process) const {
  std::size_t count = 0;
  for (const auto& [window, locks] : locks_)
    count +=
        locks.held.count(process) + static_cast<std::size_t>(std::ranges::count(locks.waiting, process, &Lock::owner));
  return count;
}

void Windows::list_questions(std::vector<Question>& open, const State& state) const {
  if (!lazy_ && !locks_.empty()) return open.push_back(laziness_question(state));
  for (const auto& [window, locks] : locks_) {
    for (const Lock& wanted : locks.waiting) {
      if (locks.may_grant(wanted)) open.push_back(locks.question_of(wanted));
    }
  }
}

bool Windows::take(const Choice& choice, State& state) {
  if ((choice.freedom == Freedom::lazy_lock) == lazy_.has_value()) return false;
  if (!lazy_) {
    decide_laziness(choice.answer == 1, state);
    return true;
  }
  for (auto& [window, locks] : locks_) {
    const auto wanted = std::ranges::find_if(
        locks.waiting, [&](const Lock& one) { return one.awaited_in == choice.event && one.part == choice.part; });
    if (wanted == locks.waiting.end() || !locks.may_grant(*wanted) || choice.answer != locks.granted) continue;
    locks.grant(wanted, state);
    locks.grant_all(state);
    return true;
  }
  return false;
}

// Any member of the window may take a turn before it.
std::vector<ProcessId> Windows::later_sources(const Question& question, const State& state) const {
  if (question.freedom == Freedom::lazy_lock) return {};
  return state[state[question.options.front().operation].comm].members;
}

std::optional<std::int64_t> Windows::recorded_answer(const Choice& choice, const State& /*state*/) const {
  return choice.freedom == Freedom::lazy_lock ? std::optional<std::int64_t>(0) : std::nullopt;
}

}  // namespace mpirewind::mpi
