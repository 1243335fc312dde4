// One-sided synchronisation (MPI 3.1, section 11.5). A post and a complete are empty messages on the window, which a
// start and a wait receive, as in the standard's own sketch of an implementation. A fence is a collective.
#include "sim/mpi/machine.hpp"

namespace mpirewind {
namespace {

constexpr auto posted_tag = as<Tag>(0);
constexpr auto completed_tag = as<Tag>(1);

}  // namespace

void Machine::synchronise_window(const Step& step) {
  const Membership* found = membership_for(step);
  if (found == nullptr) return;
  const Membership window = *found;
  const ThreadId thread = step.event.thread;
  const bool unchecked = step.call.value == 1;
  const auto epoch = [&]() -> Epoch& { return epochs_[{window.comm, step.process}]; };
  switch (step.meaning.action) {
    case Action::window_post:
      epoch().exposure = signal_group(step, window, step.call.items, Role::receive, completed_tag);
      if (unchecked) return;
      for (const OperationId send : signal_group(step, window, step.call.items, Role::send, posted_tag)) release(send);
      return;
    case Action::window_start:
      epoch().access = step.call.items;
      if (unchecked) return;
      for (const OperationId post : signal_group(step, window, step.call.items, Role::receive, posted_tag))
        await(thread, post);
      return;
    case Action::window_complete:
      if (step.call.outcome == Outcome::unfinished) return;
      for (const OperationId send : signal_group(step, window, epoch().access, Role::send, completed_tag))
        release(send);
      epoch().access = ListId::none;
      return;
    case Action::window_wait:
      for (const OperationId completion : epoch().exposure) await(thread, completion);
      epoch().exposure.clear();
      return;
    case Action::window_lock: return request_lock(step, window);
    default: return release_lock(step, window.comm);
  }
}

std::vector<OperationId> Machine::signal_group(const Step& step, const Membership& window, ListId group, Role role,
                                               Tag tag) {
  std::vector<OperationId> signals;
  for (const std::int64_t rank : program_->trace().lists[group]) {
    if (!(*this)[window.comm].peer_of(window.member, as<Rank>(rank))) continue;
    const Transfer signal{.role = role,
                          .internal = true,
                          .membership = window,
                          .peer = as<Rank>(rank),
                          .tag = tag,
                          .site = step.call.site};
    const auto part = static_cast<std::uint32_t>(2 * signals.size() + (role == Role::send ? 1 : 0));
    signals.push_back(launch(signal, step.event, part));
  }
  return signals;
}

// A library may open an epoch only when an access needs it. So if the thread's record ends in a call on this window
// that needs one, or in a wait for such a call, this is the target whose lock or post it may still be waiting for.
std::optional<Rank> Machine::pending_target(ThreadId thread, CommId window) const {
  if (phase(thread) != Phase::ended || program_->length(thread) == 0) return std::nullopt;
  std::vector<EventRef> calls{{thread, program_->length(thread) - 1}};
  if (program_->call(calls.front()).outcome != Outcome::unfinished) return std::nullopt;
  for (const OperationId request : awaited(thread)) calls.push_back(operations_[request].origin);
  std::optional<Rank> target;
  for (const EventRef event : calls) {
    const Call& call = program_->call(event);
    const Semantics& meaning = semantics(call.function);
    const bool needs_epoch = meaning.action == Action::window_access || meaning.action == Action::window_unlock ||
                             meaning.action == Action::window_complete || meaning.variant == Variant::flush;
    if (!needs_epoch || comm_of(program_->process_of(thread), call.comm) != window) continue;
    target =
        call.send.peer != Rank::none && target.value_or(call.send.peer) == call.send.peer ? call.send.peer : Rank::any;
  }
  return target;
}

std::vector<Operation> Machine::missing_posts(ThreadId thread) const {
  std::vector<Operation> missing;
  if (epochs_.empty()) return missing;
  for (const MatchQueue::Entry& entry : posted_at(program_->process_of(thread))) {
    const Operation& signal = operations_[entry.operation];
    if (!signal.internal || signal.tag != posted_tag) continue;
    const std::optional<Rank> target = pending_target(thread, signal.comm);
    if (target == Rank::any || target == signal.source) missing.push_back(signal);
  }
  return missing;
}

}  // namespace mpirewind
