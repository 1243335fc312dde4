#include "sim/mpi/matching.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind::mpi {
namespace {

std::optional<std::int64_t> recorded_sender(const Program& program, EventRef origin, std::uint32_t part) {
  const RequestOutcome recorded = program.outcome(origin, part);
  if (recorded.cancelled) return no_answer;
  return recorded.status ? std::optional<std::int64_t>(raw(recorded.status->source)) : std::nullopt;
}

bool was_cancelled(const Operation& operation, const Program& program) {
  return program.reacts() && !operation.internal && program.outcome(operation.origin, operation.part).cancelled;
}

std::int64_t recorded_fate(const Program& program, EventRef origin, std::uint32_t part, Rank asked) {
  const RequestOutcome recorded = program.outcome(origin, part);
  return recorded.cancelled ? cancel_wins : raw(recorded.status ? recorded.status->source : asked);
}

void finish_transfer(OperationId send, State& state) {
  state[send].arrived = true;
  for (const OperationId half : {state[send].partner, send}) {
    state[half].partner = OperationId::none;
    state.finish(half);
  }
}

void move_data(OperationId send, State& state) {
  Operation& message = state[send];
  Operation& wanted = state[message.partner];
  // A partitioned message must also fill its buffer (MPI 4.1, section 4.2.1).
  const bool is_partitioned = message.sending == Sending::partitioned;
  const bool is_short = message.recorded_size < wanted.recorded_size && is_partitioned;
  if (message.recorded_size > wanted.recorded_size || message.type != wanted.type || is_short) {
    const Violation misfit{.partitioned = is_partitioned,
                           .send = message.origin,
                           .receive = wanted.origin,
                           .sent = message.size,
                           .room = state.program->scaled(wanted.recorded_size),
                           .sent_type = message.type,
                           .expected_type = wanted.type,
                           .sites = hash_of(message.site, wanted.site)};
    // A receive whose buffer has the wrong type is short for that reason, so the type is reported.
    const Bytes common = std::min(message.recorded_size, wanted.recorded_size);
    if (state.anomalies.check_types(misfit, common, state.trace()) != TypeFit::wrong &&
        (message.recorded_size > common || is_short))
      state.anomalies.note(misfit);
  }
  wanted.recorded_size = message.recorded_size;
  if (!message.arrived && !state.driver->fetch(*state.machine, send)) return;
  // The driver may have delivered it from inside fetch().
  if (message.pending) finish_transfer(send, state);
}

void match(OperationId send, OperationId receive, State& state) {
  Operation& message = state[send];
  Operation& wanted = state[receive];
  message.matched = true;
  message.partner = receive;
  wanted.partner = send;
  const Bytes room = wanted.recorded_size;
  state.tell(&Observer::matched, send, receive);
  wanted.take_envelope_of(message);
  if (wanted.claimed) return state.complete(receive);
  wanted.recorded_size = room;
  move_data(send, state);
}

}  // namespace

std::optional<Operation> message_of(const Step& step, Role role, const Side& side, const State& state) {
  const auto [comm, member] = state.comms.membership(step.process, step.call.comm);
  if (comm == CommId::none || side.count < 0) return std::nullopt;
  if (side.peer == Rank::null) return Operation{.role = Role::local};
  const bool receives = role != Role::send;
  const ProcessId peer = state[comm].process_of(member, side.peer);
  if (peer == ProcessId::none && !(receives && side.peer == Rank::any)) return std::nullopt;
  if (raw(side.tag) < 0 && !(receives && side.tag == Tag::any)) return std::nullopt;
  return Operation{.role = role,
                   .mode = step.meaning.mode,
                   .sending = step.meaning.form == Form::blocking ? Sending::blocking : Sending::nonblocking,
                   .claimed = step.meaning.action == Action::matched_probe,
                   .wildcard = side.peer == Rank::any || side.tag == Tag::any,
                   .peer = peer,
                   .comm = comm,
                   .member = member,
                   .source = receives ? side.peer : state[comm].rank_of(member),
                   .tag = side.tag,
                   .type = side.type,
                   .site = step.call.site,
                   .recorded_size = state.program->recorded_size(side)};
}

ProcessId recorded_peer(const Operation& operation, const State& state) {
  if (operation.source != Rank::any) return operation.peer;
  const auto sender = recorded_sender(*state.program, operation.origin, operation.part);
  return state[operation.comm].process_of(operation.member, as<Rank>(sender.value_or(no_answer)));
}

OperationId Matching::start(const Operation& message, EventRef origin, std::uint32_t part, State& state) {
  if (message.role == Role::local) return state.add_complete(origin);  // MPI_PROC_NULL, section 3.11
  const OperationId id = state.add(message, origin);
  state[id].part = part;
  state[id].pending = true;
  state[id].size = state.program->scaled(message.recorded_size);
  if (message.role == Role::send) return start_send(id, state);
  state.tell(&Observer::posted, id);
  post(id, state);
  return id;
}

OperationId Matching::start_send(OperationId send, State& state) {
  Operation& message = state[send];
  if (was_cancelled(message, *state.program)) {
    state.finish(send);
    return send;
  }
  const Departure departure = state.driver->depart(*state.machine, send);
  message.arrived |= departure.arrived;
  message.complete |= message.internal || (departure.buffered && message.mode != SendMode::synchronous);
  state.tell(&Observer::sent, send);
  offer(send, state);
  if (message.mode != SendMode::buffered) return send;
  store(send, state);
  return state.add_complete(message.origin);
}

CommId Matching::buffer_for(ProcessId process, CommId comm, const State& state) const {
  if (comm_buffers_.contains({process, comm})) return comm;
  const CommId session = state.comms.session_scope(process, comm);
  return comm_buffers_.contains({process, session}) ? session : CommId::none;
}

std::optional<CommId> Matching::buffer_named(ProcessId process, const Call& call, const State& state) {
  if (call.comm == Handle::none) return state.comms.scope_of(process, call.handle);
  const CommId comm = state.comms.membership(process, call.comm).comm;
  return comm == CommId::none ? std::nullopt : std::optional(comm);
}

void Matching::attach_buffer(const Step& step, const State& state) {
  const CommId comm = buffer_named(step.process, step.call, state).value_or(CommId::none);
  if (comm != CommId::none) comm_buffers_.emplace(step.process, comm);
}

// The buffer holds the send in place of its caller.
void Matching::store(OperationId send, State& state) {
  const Operation& message = state[send];
  std::vector<Stored>& stored = stored_[message.owner];
  // Finished messages are cleared out only when the list would grow, which keeps a send's cost constant.
  if (stored.size() == stored.capacity()) {
    std::erase_if(stored, [&](const Stored& older) {
      const bool complete = state[older.send].complete;
      if (complete) state.release(older.send);
      return complete;
    });
    stored.reserve(2 * stored.size());
  }
  stored.push_back({send, buffer_for(message.owner, message.comm, state)});
}

void Matching::detach_buffer(const Step& step, State& state) {
  const std::optional<CommId> buffer = buffer_named(step.process, step.call, state);
  if (!buffer) return;
  std::erase_if(stored_[step.process], [&](const Stored& stored) {
    if (stored.buffer == buffer) state.await(step.event.thread, stored.send);
    return stored.buffer == buffer;
  });
  if (step.meaning.variant != Variant::flush_buffer) comm_buffers_.erase({step.process, *buffer});
}

OperationId Matching::start_flush(const Step& step, State& state) {
  const CommId buffer = buffer_named(step.process, step.call, state).value_or(CommId::none);
  for (Stored& stored : stored_[step.process]) {
    if (stored.buffer == buffer && stored.flushed_by.thread == ThreadId::none) stored.flushed_by = step.event;
  }
  return state.add({.complete = true, .flushes = true, .comm = buffer}, step.event);
}

void Matching::await_flush(ThreadId thread, OperationId flush, State& state) {
  const EventRef origin = state[flush].origin;
  for (const Stored& stored : stored_[state[flush].owner]) {
    const bool is_earlier = stored.flushed_by.thread == origin.thread && stored.flushed_by <= origin;
    if (stored.buffer == state[flush].comm && is_earlier && state.is_incomplete(stored.send))
      state.await(thread, stored.send);
  }
}

// One thread's probe may see a message that another's receive, posted a moment later, then takes. A run without a
// clock can have that receive posted before the message is sent, so the recording says which probes saw one.
void Matching::show_to_earlier_probes(OperationId send, OperationId receive, State& state) {
  const Program& program = *state.program;
  const Operation& message = state[send];
  const auto saw_it = [&](OperationId id) {
    const Operation& probe = state[id];
    const Call call = program.call(probe.origin);
    return probe.comm == message.comm && call.outcome == Outcome::returned &&
           call.status == Status{message.source, message.tag, message.recorded_size} &&
           program.timing(probe.origin).start < program.timing(state[receive].origin).start;
  };
  const std::vector<OperationId>& probes = processes_[index(message.peer)].probes;
  for (auto probe = probes.begin(); (probe = std::ranges::find_if(probes, saw_it)) != probes.end();)
    match_waiting(*probe, send, state);
}

void Matching::offer(OperationId send, State& state) {
  const ProcessId process = state[send].peer;
  const Envelope envelope = envelope_of(state[send]);
  Receiver& receiver = processes_[index(process)];
  const OperationId receive = receiver.posted.first_accepting(envelope);
  if (receive != OperationId::none && !receiver.probes.empty() && !state.explores)
    show_to_earlier_probes(send, receive, state);
  if (receive != OperationId::none && receiver.undecided == 0) {
    receiver.posted.erase(receive);
    return match(send, receive, state);
  }
  receiver.unexpected.push(envelope, send);
  if (receive != OperationId::none && try_match(receive, state)) {
    if (!receiver.unexpected.empty()) reconsider(process);
    return;
  }
  state.tell(&Observer::queued, send);
  if (!receiver.probes.empty()) reconsider(process);
  if (state.explores) state.wake_selecting(process);
}

void Matching::post(OperationId receive, State& state) {
  Operation& wanted = state[receive];
  Receiver& receiver = processes_[index(wanted.owner)];
  if (wanted.role == Role::probe) {
    wanted.undecided = wanted.source == Rank::any;
    receiver.probes.push_back(receive);
    try_match(receive, state);
    return;
  }
  // A probe that has waited for longer sees what has come before this can take it.
  if (!receiver.probes.empty() && !state.explores) {
    for (const OperationId probe : std::vector(receiver.probes)) try_match(probe, state);
  }
  wanted.cancellable = state.explores && state.program->reacts() && !wanted.internal &&
                       state.program->outcome(wanted.origin, wanted.part).cancel.thread != ThreadId::none;
  wanted.undecided = wanted.source == Rank::any || wanted.cancellable || was_cancelled(wanted, *state.program);
  if (wanted.undecided) ++receiver.undecided;
  if (receiver.undecided > 0) {
    receiver.posted.push(envelope_of(wanted), receive);
    if (!receiver.unexpected.empty()) try_match(receive, state);
    return;
  }
  const OperationId send = receiver.unexpected.first_accepted(envelope_of(wanted));
  if (send == OperationId::none) return receiver.posted.push(envelope_of(wanted), receive);
  receiver.unexpected.erase(send);
  match(send, receive, state);
}

// The messages from `source`, which may be any, that this receive or probe could meet now.
std::vector<Option> Matching::senders_for(const Operation& wanted, OperationId receive, Rank source,
                                          const State& state) const {
  const Receiver& receiver = processes_[index(wanted.owner)];
  const OperationId rightful = wanted.role == Role::probe ? OperationId::none : receive;
  std::vector<Option> options;
  const auto consider = [&](OperationId send) {
    if (send != OperationId::none && receiver.posted.first_accepting(envelope_of(state[send])) == rightful)
      options.push_back({raw(state[send].source), send});
  };
  if (source == Rank::any) {
    for (const OperationId send : receiver.unexpected.heads(envelope_of(wanted))) consider(send);
  } else if (wanted.source == Rank::any || wanted.source == source) {
    consider(receiver.unexpected.first_accepted({wanted.comm, source, wanted.tag}));
  }
  return options;
}

// It has no options yet.
Question Matching::question_of(OperationId receive, const State& state) const {
  const Operation& wanted = state[receive];
  Question question{.freedom = Freedom::sender, .event = wanted.origin, .part = wanted.part, .asker = receive};
  if (wanted.cancellable) {
    question.freedom = Freedom::cancel;
    question.recorded = recorded_fate(*state.program, wanted.origin, wanted.part, wanted.source);
    if (question.recorded == raw(Rank::any)) question.recorded.reset();
  } else if (wanted.undecided) {
    question.recorded = recorded_sender(*state.program, wanted.origin, wanted.part);
  }
  return question;
}

void Matching::add_options(Question& question, Rank source, const State& state) const {
  const Operation& wanted = state[question.asker];
  question.options = senders_for(wanted, question.asker, source, state);
  if (wanted.cancellable && wanted.cancelling) question.options.push_back({cancel_wins});
}

bool Matching::try_match(OperationId receive, State& state) {
  const Operation& wanted = state[receive];
  Question question = question_of(receive, state);
  const auto only = wanted.undecided ? state.driver->insist(*state.machine, question) : std::nullopt;
  add_options(question, only ? as<Rank>(*only) : wanted.source, state);
  if (question.options.empty()) return false;
  const auto given = wanted.undecided ? state.ask(question) : question.options.front().answer;
  return given && answer(question, *given, state);
}

// False if that is no option.
bool Matching::answer(const Question& question, std::int64_t given, State& state) {
  const auto chosen = std::ranges::find(question.options, given, &Option::answer);
  if (chosen == question.options.end()) return false;
  if (question.recorded && given != question.recorded) state.anomalies.note_other_match();
  if (question.recorded == no_answer) state.anomalies.lower_fidelity(Fidelity::guessed);
  if (question.freedom == Freedom::cancel) {
    const RequestOutcome recorded = state.program->outcome(question.event, question.part);
    state[question.asker].other_fate = recorded.cancelled != (given == cancel_wins);
    processes_[index(state[question.asker].owner)].unsure_cancel |= recorded.unsure && given == cancel_wins;
  }
  given == cancel_wins ? abandon(question.asker, state) : match_waiting(question.asker, chosen->operation, state);
  return true;
}

void Matching::match_waiting(OperationId receive, OperationId send, State& state) {
  Operation& wanted = state[receive];
  const Operation& message = state[send];
  dequeue(receive, state);
  if (wanted.role == Role::receive) {
    processes_[index(wanted.owner)].unexpected.erase(send);
    return match(send, receive, state);
  }
  state.tell(&Observer::probed, send, receive);
  wanted.take_envelope_of(message);
  state.finish(receive);
}

void Matching::dequeue(OperationId receive, State& state) {
  Operation& wanted = state[receive];
  Receiver& receiver = processes_[index(wanted.owner)];
  if (wanted.role == Role::probe) {
    std::erase(receiver.probes, receive);
  } else {
    receiver.posted.erase(receive);
    if (wanted.undecided) --receiver.undecided;
  }
  wanted.undecided = false;
  if (state.explores) state.wake_selecting(wanted.owner);
  const auto cancel = std::ranges::find(cancels_, receive, &std::pair<ThreadId, OperationId>::second);
  if (cancel == cancels_.end()) return;
  state.wake_if(cancel->first, Phase::blocked);
  cancels_.erase(cancel);
}

void Matching::settle(State& state) {
  while (!unsettled_.empty()) {
    const Receiver& receiver = processes_[index(unsettled_.back())];
    unsettled_.pop_back();
    for (bool changed = true; changed && !receiver.unexpected.empty();) {
      changed = false;
      for (const OperationId receive : receiver.posted.fronts()) changed |= try_match(receive, state);
    }
    for (const OperationId probe : std::vector(receiver.probes)) try_match(probe, state);
  }
}

void Matching::receive_claimed(OperationId receive, const Step& step, State& state) {
  Operation& wanted = state[receive];
  wanted.claimed = false;
  wanted.wildcard = false;
  if (!wanted.matched) return;
  wanted.complete = false;
  wanted.origin = step.event;
  wanted.site = step.call.site;
  wanted.type = step.call.receive.type;
  // Programs size this buffer from the probe's status, so after another match it still fits.
  if (state.anomalies.matches_as_recorded()) wanted.recorded_size = state.program->recorded_size(step.call.receive);
  move_data(wanted.partner, state);
}

void Matching::deliver(OperationId send, State& state) {
  Operation& message = state[send];
  if (message.arrived) return;
  message.arrived = true;
  if (!message.matched) {
    const Receiver& receiver = processes_[index(message.peer)];
    if (receiver.undecided > 0 || !receiver.probes.empty()) reconsider(message.peer);
  } else if (!state[message.partner].claimed) {
    finish_transfer(send, state);
  }
}

// Section 3.8.4. Unless the run explores, a cancel that failed in the recording fails here too, so its request still
// waits for its match.
void Matching::cancel(ThreadId thread, OperationId id, State& state) {
  Operation& operation = state[id];
  if (std::exchange(operation.cancelling, true)) return;
  if (operation.cancellable && operation.undecided) {
    cancels_.emplace_back(thread, id);
    reconsider(operation.owner);
    try_match(id, state);
    return;
  }
  if (operation.role != Role::receive || !operation.undecided || !was_cancelled(operation, *state.program)) return;
  processes_[index(operation.owner)].unsure_cancel |= state.program->outcome(operation.origin, operation.part).unsure;
  abandon(id, state);
}

void Matching::abandon(OperationId receive, State& state) {
  dequeue(receive, state);
  reconsider(state[receive].owner);
  state.finish(receive);
}

void Matching::kill(ProcessId process, State& state) {
  for (const MatchQueue::Entry& entry : posted_at(process).entries()) dequeue(entry.operation, state);
}

// Section 3.4: only a synchronous send has to wait for its receive.
std::optional<Freedom> Matching::relaxation_of(const Operation& operation, const State& /*state*/) const {
  if (operation.role != Role::send || operation.mode == SendMode::synchronous) return std::nullopt;
  return Freedom::buffer;
}

void Matching::list_questions(std::vector<Question>& open, const State& state) const {
  const auto ask = [&](OperationId receive) {
    Question question = question_of(receive, state);
    add_options(question, state[receive].source, state);
    if (!question.options.empty()) open.push_back(std::move(question));
  };
  const auto list = [&](OperationId receive) {
    if (state[receive].undecided && !(state[receive].cancellable && state[receive].cancelling)) ask(receive);
  };
  for (const auto& [thread, receive] : cancels_) ask(receive);
  for (const Receiver& receiver : processes_) {
    if (receiver.unexpected.empty()) continue;
    if (receiver.undecided > 0) std::ranges::for_each(receiver.posted.fronts(), list);
    std::ranges::for_each(receiver.probes, list);
  }
}

bool Matching::take(const Choice& choice, State& state) {
  const ProcessId process = state[choice.event.thread].process;
  const auto take_among = [&](const std::vector<OperationId>& receives) {
    const OperationId receive = state.find_incomplete(receives, choice);
    if (receive == OperationId::none) return false;
    Question question = question_of(receive, state);
    add_options(question, as<Rank>(choice.answer), state);
    if (question.freedom != choice.freedom || !question.offers(choice.answer)) return false;
    reconsider(process);
    return answer(question, choice.answer, state);
  };
  std::vector<OperationId> cancelled;
  for (const auto& [thread, receive] : cancels_) cancelled.push_back(receive);
  return take_among(cancelled) || take_among(processes_[index(process)].probes) ||
         take_among(posted_at(process).fronts());
}

std::optional<std::int64_t> Matching::recorded_answer(const Choice& choice, const State& state) const {
  if (choice.freedom == Freedom::sender) return recorded_sender(*state.program, choice.event, choice.part);
  // A persistent receive names its source in another call.
  const Rank asked = state.program->call(choice.event).receive.peer;
  const bool is_named = raw(asked) >= 0 || choice.answer == cancel_wins;
  return recorded_fate(*state.program, choice.event, choice.part, is_named ? asked : as<Rank>(choice.answer));
}

// A sender's later messages cannot overtake the one that is on offer.
std::vector<ProcessId> Matching::later_sources(const Question& question, const State& state) const {
  const Operation& receive = state[question.asker];
  const std::span<const ProcessId> senders = state[receive.comm].peer_processes(receive.member);
  std::vector<ProcessId> sources(senders.begin(), senders.end());
  for (const Option& option : question.options) {
    if (option.answer != cancel_wins) sources[static_cast<std::size_t>(option.answer)] = ProcessId::none;
  }
  if (receive.source != Rank::any) sources = {sources[index(receive.source)]};
  if (receive.cancellable && !receive.cancelling) sources.push_back(receive.owner);
  std::erase(sources, ProcessId::none);
  return sources;
}

}  // namespace mpirewind::mpi
