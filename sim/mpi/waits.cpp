#include "sim/mpi/waits.hpp"

#include <iterator>
#include <set>
#include <utility>

#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

// Adds what would let this poll succeed, or this any or some form return. An empty set means that it could now.
void add_alternatives(const Machine& machine, EventRef poll, ThreadWait& wait) {
  const Call call = machine.program().call(poll);
  const Semantics& meaning = semantics(call.function);
  const ProcessId owner = machine[poll.thread].process;
  const auto add_if_missing = [&](OperationId id) {
    if (id == OperationId::none) return;
    if (machine[id].opaque) wait.add(Caveat::unknown);
    if (!machine[id].complete) wait.alternatives.back().push_back(machine[id]);
  };

  if (meaning.action == Action::complete || meaning.action == Action::inspect) {
    if (meaning.quantifier == Quantifier::all) wait.alternatives.emplace_back();
    for (const std::int64_t item : machine.program().trace().lists[call.items]) {
      const mpi::Request* request = machine.requests().find(owner, as<Handle>(item));
      if (request == nullptr || !request->is_active()) continue;
      if (meaning.quantifier != Quantifier::all) wait.alternatives.emplace_back();
      std::ranges::for_each(request->parts(), add_if_missing);
    }
    return;
  }

  const auto [comm, member] = machine.state().comms.membership(owner, call.comm);
  if (comm == CommId::none || can_poll_window(meaning)) return wait.add(Caveat::unknown);
  wait.alternatives.emplace_back();
  if (meaning.action == Action::window_wait) {
    std::ranges::for_each(machine.windows().exposure(owner, comm), add_if_missing);
    return;
  }
  const Operation probe{.role = Role::probe,
                        .owner = owner,
                        .peer = machine[comm].process_of(member, call.receive.peer),
                        .comm = comm,
                        .member = member,
                        .source = call.receive.peer,
                        .tag = call.receive.tag,
                        .origin = poll};
  if (!machine.matching().has_message_for(probe)) wait.alternatives.back().push_back(probe);
}

// Whether a loop that takes a waiting message which passes `takes` lets its sender go on: the sender waits for that
// message to be received, or for an answer.
bool would_free_a_sender(const Machine& machine, ProcessId receiver, auto takes) {
  const auto waits_for_answer = [&](OperationId id) {
    const Operation& awaited = machine[id];
    return !awaited.complete && awaited.receives() && (awaited.peer == receiver || awaited.source == Rank::any);
  };
  return std::ranges::any_of(machine.matching().unexpected_at(receiver).entries(), [&](const MatchQueue::Entry& entry) {
    const Operation& message = machine[entry.operation];
    return takes(entry.envelope) && (message.waiter != ThreadId::none ||
                                     std::ranges::any_of(machine[message.origin.thread].awaited, waits_for_answer));
  });
}

bool is_probe(const Call& call) {
  const Action action = semantics(call.function).action;
  return action == Action::probe || action == Action::matched_probe;
}

bool probe_would_free_a_sender(const Machine& machine, EventRef probe) {
  const Call call = machine.program().call(probe);
  const ProcessId owner = machine[probe.thread].process;
  const Envelope wanted{machine.comm_of(owner, call.comm), call.receive.peer, call.receive.tag};
  return would_free_a_sender(machine, owner, [&](const Envelope& offered) { return accepts(wanted, offered); });
}

// The loop around a poll that succeeded at once may go on with the probes that come right after it.
bool later_probe_would_free_a_sender(const Machine& machine, EventRef poll) {
  std::set<std::uint64_t> sites;
  while (++poll.position < machine.program().length(poll.thread)) {
    const Call& call = machine.program().call(poll);
    if (semantics(call.function).form != Form::poll) break;
    if (is_probe(call) && sites.insert(site_key(call)).second && probe_would_free_a_sender(machine, poll)) return true;
  }
  return false;
}

// For a poll that succeeded when recorded, the first poll of the loop that it would go round if it failed.
Position first_poll_of_loop(const Machine& machine, EventRef poll, ThreadWait& wait) {
  if (const std::optional<Position> loop = machine.program().select(poll).first_poll) return *loop;
  const std::optional<Position> presumed = machine.program().presumed_first_poll(poll);
  const auto is_received_in_loop = [&](const Envelope& offered) {
    return machine.program().receives_while_polling(poll, offered.tag);
  };
  const bool has_other_news = machine.program().polls_with_others(poll) &&
                              machine.requests().has_complete_receive(machine[poll.thread].process, machine.state());
  const bool stays = presumed && !has_other_news &&
                     !would_free_a_sender(machine, machine[poll.thread].process, is_received_in_loop) &&
                     !later_probe_would_free_a_sender(machine, poll);
  wait.add(stays ? Caveat::poll : Caveat::unknown);
  return presumed.value_or(poll.position);
}

// Takes out what the thread does not surely lack.
void keep_surely_missing(const Machine& machine, std::vector<Operation>& missing, ThreadWait& wait) {
  // After a disagreement, MPI does not say what a collective waits for.
  if (std::ranges::any_of(missing, [&](const Operation& one) { return machine.collectives().is_broken(one); }))
    wait.add(Caveat::unknown);
  // These would match at once, but for a receive that the recording cancelled first.
  std::erase_if(missing, [&](const Operation& one) {
    if (one.matched || one.internal) return false;
    if (one.role == Role::send)
      return machine.matching().posted_at(one.peer).first_accepting(envelope_of(one)) != OperationId::none;
    return one.role == Role::receive && machine.matching().has_message_for(one);
  });
  // A wait for a request that is being cancelled returns whatever the other processes do (MPI 3.1, section 3.8.4). A
  // program that does not ask then goes on as if the message had gone through.
  const auto is_untested_cancel = [&](const Operation& one) {
    return one.cancelling && !machine.program().outcome(one.origin, one.part).cancel_tested;
  };
  if (!missing.empty() && std::ranges::all_of(missing, is_untested_cancel)) return wait.add(Caveat::cancel);
  std::erase_if(missing, [](const Operation& one) { return one.cancelling; });
}

// A library may start the children as soon as the root asks. Their MPI_Init is then part of the collective spawn (MPI
// 4.1, section 11.8.2), and waits for the parents that have yet to call it.
ThreadWait wait_for_parents(const Machine& machine, ProcessId child) {
  const Program& program = machine.program();
  for (const CollectiveId id : machine.collectives().open()) {
    for (const Participant& participant : machine[id].participants) {
      if (participant.operation == OperationId::none) continue;
      const Call& call = program.call(participant.event);
      if (semantics(call.function).action != Action::spawn || as<JobId>(call.value) != program.trace()[child].job)
        continue;
      Operation part = machine[participant.operation];
      part.owner = child;
      return {{{part}}};
    }
  }
  return {.caveat = Caveat::unknown};
}

ThreadWait wait_in_event_loop(const Machine& machine, ThreadId thread) {
  const Program& program = machine.program();
  const EventRef select = machine.cursor(thread);
  ThreadWait wait{machine.handlers().alternatives(thread, machine.requests(), machine.state())};
  if (semantics(program.call(select).function).form == Form::poll && !program.select(select).first_poll) {
    const bool stays = machine.handlers().loop_of(thread).last_ends_it || program.presumed_first_poll(select);
    wait.add(stays ? Caveat::poll : Caveat::unknown);
  }
  if (machine.handlers().may_owe_sequel(thread)) wait.add(Caveat::unknown);
  for (std::vector<Operation>& missing : wait.alternatives) {
    std::erase_if(missing, [&](const Operation& one) {
      return one.role == Role::probe && machine.matching().has_message_for(one);
    });
    keep_surely_missing(machine, missing, wait);
  }
  return wait;
}

}  // namespace

ThreadWait wait_of(const Machine& machine, ThreadId thread) {
  const Program& program = machine.program();
  const ThreadState& now = machine[thread];
  const EventRef event = machine.cursor(thread);
  if (now.phase == Phase::unspawned) return wait_for_parents(machine, now.process);
  if (now.selecting) return wait_in_event_loop(machine, thread);
  ThreadWait wait{.caveat = now.blind || machine.handlers().may_owe_sequel(thread) ? Caveat::unknown : Caveat::none};
  if (now.failed_poll) wait.add(Caveat::poll);
  Position first_poll = now.position;
  // The recording may end in a loop of polls, or inside one of its attempts.
  bool ends_polling = now.position + (now.inside ? 1 : 0) == program.length(thread);
  if (now.inside) {
    const Semantics& meaning = semantics(program.call(event).function);
    ends_polling &= meaning.form == Form::poll;
    if (meaning.form == Form::poll && program.call(event).outcome != Outcome::unfinished)
      first_poll = first_poll_of_loop(machine, event, wait);
    if (meaning.action == Action::window_lock || awaits_lock(machine, thread)) {
      wait.alternatives.push_back(machine.windows().in_the_way_of(thread, machine.state()));
    } else if (meaning.quantifier != Quantifier::all && (now.waits_for_any || !program.select(event).completes_all)) {
      add_alternatives(machine, event, wait);
    } else {
      std::vector<Operation>& missing = wait.alternatives.emplace_back();
      for (const OperationId id : now.awaited) {
        if (!machine[id].complete) missing.push_back(machine[id]);
      }
    }
  } else {
    std::vector<Operation> unopened = machine.windows().in_the_way_of(thread, machine.state());
    std::ranges::move(machine.windows().missing_posts(thread, machine.matching(), machine.state()),
                      std::back_inserter(unopened));
    if (!unopened.empty()) return {{std::move(unopened)}, wait.caveat};
  }
  if (ends_polling) first_poll = start_of_failed_polls(program.trace(), {thread, first_poll});
  for (EventRef poll{thread, first_poll}; poll.position < now.position; ++poll.position) {
    add_alternatives(machine, poll, wait);
    // A loop that was waiting for something else takes such a message, and is presumed to go round again.
    const bool finds_one =
        is_probe(program.call(poll)) && wait.caveat != Caveat::unknown && wait.alternatives.back().empty();
    if (ends_polling || !finds_one || probe_would_free_a_sender(machine, poll)) continue;
    wait.alternatives.pop_back();
    wait.add(Caveat::poll);
  }

  for (std::vector<Operation>& missing : wait.alternatives) keep_surely_missing(machine, missing, wait);
  return wait;
}

bool awaits_lock(const Machine& machine, ThreadId thread) {
  return std::ranges::any_of(machine.awaited(thread),
                             [&](OperationId id) { return machine[id].role == Role::lock && !machine[id].complete; });
}

Partners partners_of(const Machine& machine, const Operation& operation) {
  if (operation.collective != CollectiveId::none && !machine[operation.collective].full()) {
    return {.need = Partners::Need::all,
            .group = machine[operation.comm].members,
            .collective = &machine[operation.collective]};
  }
  if (operation.peer != ProcessId::none) return {.need = Partners::Need::peer, .peer = operation.peer};
  if (operation.source != Rank::any) return {};
  return {.need = Partners::Need::any,
          .owner = operation.owner,
          .group = machine[operation.comm].peer_processes(operation.member)};
}

std::vector<ProcessId> Partners::list(std::size_t limit) const {
  if (need == Need::peer) return {peer};
  if (need == Need::all) limit = std::min(limit, group.size() - collective->entered);
  std::vector<ProcessId> processes;
  for (std::size_t member = 0; member < group.size() && processes.size() < limit; ++member) {
    if (need == Need::all ? !collective->participants[member].entered() : group[member] != owner)
      processes.push_back(group[member]);
  }
  return processes;
}

std::span<const ProcessId> parties_to(const Machine& machine, const Operation& operation) {
  if (operation.role == Role::participant) return machine[operation.comm].members;
  return {&operation.peer, operation.peer == ProcessId::none ? 0U : 1U};
}

OpenObjects open_objects(const Machine& machine, ProcessId process) {
  const auto messages = std::ranges::count_if(machine.matching().unexpected_at(process).entries(),
                                              [&](const auto& entry) { return !machine[entry.operation].internal; });
  return {.messages = static_cast<std::size_t>(messages),
          .requests = machine.requests().count_active(process),
          .locks = machine.windows().count_locks(process),
          .epochs = machine.windows().count_epochs(process),
          .windows = machine.state().comms.count_open(process, Object::window),
          .files = machine.state().comms.count_open(process, Object::file)};
}

}  // namespace mpirewind
