#include "sim/mpi/epochs.hpp"

#include <algorithm>

namespace mpirewind::mpi {
namespace {

constexpr auto posted_tag = as<Tag>(0);
constexpr auto completed_tag = as<Tag>(1);

}  // namespace

std::optional<Rank> pending_target(ThreadId thread, CommId window, const State& state) {
  const Program& program = *state.program;
  if (state.threads[thread].phase != Phase::ended || program.length(thread) == 0) return std::nullopt;
  std::vector<EventRef> calls{{thread, program.length(thread) - 1}};
  if (program.call(calls.front()).outcome != Outcome::unfinished) return std::nullopt;
  for (const OperationId request : state.threads[thread].awaited) calls.push_back(state.operations[request].origin);
  std::optional<Rank> target;
  for (const EventRef event : calls) {
    const Call& call = program.call(event);
    const Semantics& meaning = semantics(call.function);
    const bool needs_epoch = meaning.action == Action::window_access || meaning.action == Action::window_unlock ||
                             meaning.action == Action::window_complete || meaning.variant == Variant::flush;
    if (!needs_epoch || state.comms.membership(state.threads[thread].process, call.comm).comm != window) continue;
    target =
        call.send.peer != Rank::none && target.value_or(call.send.peer) == call.send.peer ? call.send.peer : Rank::any;
  }
  return target;
}

void Epochs::synchronise(const Step& step, const Membership& window, Matching& matching, State& state,
                         Environment& environment) {
  const auto signal = [&](ListId group, Role role, Tag tag) {
    std::vector<OperationId> signals;
    MessageArguments message{.role = role, .internal = true, .membership = window, .tag = tag, .site = step.call.site};
    for (const std::int64_t rank : state.trace().lists[group]) {
      message.peer = as<Rank>(rank);
      if (!state.comms[window.comm].peer_of(window.member, message.peer)) continue;
      const auto part = static_cast<std::uint32_t>(2 * signals.size() + (role == Role::send ? 1 : 0));
      signals.push_back(matching.start(message, step.event, part, state, environment));
    }
    return signals;
  };
  const auto send_to = [&](ListId group, Tag tag) {
    for (const OperationId send : signal(group, Role::send, tag)) state.operations.release(send);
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

std::span<const OperationId> Epochs::exposure(ProcessId process, CommId window) const {
  const auto found = epochs_.find({process, window});
  return found == epochs_.end() ? std::span<const OperationId>() : found->second.exposure;
}

std::vector<Operation> Epochs::missing_posts(ThreadId thread, const Matching& matching, const State& state) const {
  std::vector<Operation> missing;
  if (epochs_.empty()) return missing;
  for (const MatchQueue::Entry& entry : matching.posted_at(state.threads[thread].process).entries()) {
    const Operation& signal = state.operations[entry.operation];
    if (!signal.internal || signal.tag != posted_tag) continue;
    const std::optional<Rank> target = pending_target(thread, signal.comm, state);
    if (target == Rank::any || target == signal.source) missing.push_back(signal);
  }
  return missing;
}

std::size_t Epochs::count_open(ProcessId process) const {
  return static_cast<std::size_t>(std::ranges::count_if(epochs_, [&](const auto& entry) {
    return entry.first.first == process && (entry.second.access != ListId::none || !entry.second.exposure.empty());
  }));
}

}  // namespace mpirewind::mpi
