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

void finish_transfer(OperationId send, State& state) {
  state.operations[send].arrived = true;
  for (const OperationId half : {state.operations[send].partner, send}) {
    state.operations[half].partner = OperationId::none;
    state.finish(half);
  }
}

void move_data(OperationId send, State& state, Environment& environment) {
  Operation& message = state.operations[send];
  Operation& wanted = state.operations[message.partner];
  if (message.recorded_size > wanted.recorded_size || message.type != wanted.type) {
    const Violation misfit{.send = message.origin,
                           .receive = wanted.origin,
                           .sent = message.size,
                           .room = state.program->scaled(wanted.recorded_size),
                           .sent_type = message.type,
                           .expected_type = wanted.type,
                           .sites = hash_of(message.site, wanted.site)};
    // A receive whose buffer has the wrong type is short for that reason, so the type is reported.
    const Bytes common = std::min(message.recorded_size, wanted.recorded_size);
    if (state.anomalies.check_types(misfit, common, state.trace()) != TypeFit::wrong && message.recorded_size > common)
      state.anomalies.note(misfit);
  }
  wanted.recorded_size = message.recorded_size;
  if (!message.arrived && !environment.fetch(send)) return;
  // The driver may have delivered it from inside fetch().
  if (message.pending) finish_transfer(send, state);
}

void match(OperationId send, OperationId receive, State& state, Environment& environment) {
  Operation& message = state.operations[send];
  Operation& wanted = state.operations[receive];
  message.matched = true;
  message.partner = receive;
  wanted.partner = send;
  const Bytes room = wanted.recorded_size;
  environment.matched(send, receive);
  wanted.take_envelope_of(message);
  if (wanted.claimed) return state.complete(receive);
  wanted.recorded_size = room;
  move_data(send, state, environment);
}

}  // namespace

MessageArguments message_arguments(const Step& step, Role role, const State& state) {
  const Side& side = role == Role::send ? step.call.send : step.call.receive;
  return {.role = role,
          .mode = step.meaning.mode,
          .claims = step.meaning.action == Action::matched_probe,
          .membership = state.comms.membership(step.process, step.call.comm),
          .peer = side.peer,
          .tag = side.tag,
          .type = side.type,
          .site = step.call.site,
          .recorded_size = state.program->recorded_size(side),
          .negative_count = side.count < 0};
}

ProcessId recorded_peer(const Operation& operation, const State& state) {
  if (operation.source != Rank::any) return operation.peer;
  const auto sender = recorded_sender(*state.program, operation.origin, operation.part);
  return state.comms[operation.comm].process_of(operation.member, as<Rank>(sender.value_or(no_answer)));
}

OperationId Matching::start(const MessageArguments& arguments, EventRef origin, std::uint32_t part, State& state,
                            Environment& environment) {
  if (arguments.peer == Rank::null) return state.add_complete_operation(origin);  // section 3.11
  const OperationId id = state.add_operation(arguments.role, origin, part);
  Operation& operation = state.operations[id];
  const Communicator& comm = state.comms[arguments.membership.comm];
  operation.pending = true;
  operation.mode = arguments.mode;
  operation.internal = arguments.internal;
  operation.claimed = arguments.claims;
  operation.turn = arguments.turn;
  operation.comm = arguments.membership.comm;
  operation.member = arguments.membership.member;
  operation.peer = comm.process_of(operation.member, arguments.peer);
  operation.tag = arguments.tag;
  operation.type = arguments.type;
  operation.site = arguments.site;
  operation.recorded_size = arguments.recorded_size;
  operation.size = state.program->scaled(arguments.recorded_size);
  if (arguments.role == Role::send) {
    operation.source = comm.rank_of(operation.member);
    return start_send(id, state, environment);
  }
  operation.source = arguments.peer;
  operation.wildcard = arguments.peer == Rank::any || arguments.tag == Tag::any;
  environment.posted(id);
  post(id, state, environment);
  return id;
}

OperationId Matching::start_send(OperationId send, State& state, Environment& environment) {
  Operation& message = state.operations[send];
  if (was_cancelled(message, *state.program)) {
    state.finish(send);
    return send;
  }
  const Departure departure = environment.depart(send);
  message.arrived |= departure.arrived;
  message.complete |= message.internal || (departure.buffered && message.mode != SendMode::synchronous);
  environment.sent(send);
  offer(send, state, environment);
  if (message.mode != SendMode::buffered) return send;
  buffers_.store(send, state.operations);
  return state.add_complete_operation(message.origin);
}

void Matching::offer(OperationId send, State& state, Environment& environment) {
  const ProcessId process = state.operations[send].peer;
  const Envelope envelope = envelope_of(state.operations[send]);
  Receiver& receiver = processes_[index(process)];
  const OperationId receive = receiver.posted.first_accepting(envelope);
  if (receive != OperationId::none && receiver.undecided == 0) {
    receiver.posted.erase(receive);
    return match(send, receive, state, environment);
  }
  receiver.unexpected.push(envelope, send);
  if (receive != OperationId::none && try_match(receive, state, environment)) {
    if (!receiver.unexpected.empty()) reconsider(process);
    return;
  }
  environment.queued(send);
  if (!receiver.probes.empty()) reconsider(process);
}

void Matching::post(OperationId receive, State& state, Environment& environment) {
  Operation& wanted = state.operations[receive];
  Receiver& receiver = processes_[index(wanted.owner)];
  if (wanted.role == Role::probe) {
    wanted.undecided = wanted.source == Rank::any;
    receiver.probes.push_back(receive);
    try_match(receive, state, environment);
    return;
  }
  wanted.undecided = wanted.source == Rank::any || was_cancelled(wanted, *state.program);
  if (wanted.undecided) ++receiver.undecided;
  if (receiver.undecided > 0) {
    receiver.posted.push(envelope_of(wanted), receive);
    if (!receiver.unexpected.empty()) try_match(receive, state, environment);
    return;
  }
  const OperationId send = receiver.unexpected.first_accepted(envelope_of(wanted));
  if (send == OperationId::none) return receiver.posted.push(envelope_of(wanted), receive);
  receiver.unexpected.erase(send);
  match(send, receive, state, environment);
}

// The messages from `source`, which may be any, that this receive or probe could meet now.
std::vector<Option> Matching::senders_for(OperationId receive, Rank source, const State& state) const {
  const Operation& wanted = state.operations[receive];
  const Receiver& receiver = processes_[index(wanted.owner)];
  const OperationId rightful = wanted.role == Role::probe ? OperationId::none : receive;
  std::vector<Option> options;
  const auto consider = [&](OperationId send) {
    if (send != OperationId::none && receiver.posted.first_accepting(envelope_of(state.operations[send])) == rightful)
      options.push_back({raw(state.operations[send].source), send});
  };
  if (source == Rank::any) {
    for (const OperationId send : receiver.unexpected.heads(envelope_of(wanted))) consider(send);
  } else if (wanted.source == Rank::any || wanted.source == source) {
    consider(receiver.unexpected.first_accepted({wanted.comm, source, wanted.tag}));
  }
  return options;
}

bool Matching::try_match(OperationId receive, State& state, Environment& environment) {
  const Operation& wanted = state.operations[receive];
  Question question{.freedom = Freedom::sender, .event = wanted.origin, .part = wanted.part, .asker = receive};
  Rank source = wanted.source;
  if (wanted.undecided) {
    question.recorded = recorded_sender(*state.program, wanted.origin, wanted.part);
    if (const auto only = environment.insist(question)) source = as<Rank>(*only);
  }
  const std::vector<Option> options = senders_for(receive, source, state);
  if (options.empty()) return false;
  question.options = options;
  const auto answer = wanted.undecided ? environment.choose(question) : options.front().answer;
  const auto chosen = answer ? std::ranges::find(options, *answer, &Option::answer) : options.end();
  if (chosen == options.end()) return false;
  match_waiting(receive, chosen->operation, state, environment);
  return true;
}

void Matching::match_waiting(OperationId receive, OperationId send, State& state, Environment& environment) {
  Operation& wanted = state.operations[receive];
  const Operation& message = state.operations[send];
  if (wanted.undecided) {
    const auto recorded = recorded_sender(*state.program, wanted.origin, wanted.part);
    if (recorded && *recorded != raw(message.source)) state.anomalies.note_other_match();
    if (recorded == no_answer) state.anomalies.lower_fidelity(Fidelity::guessed);
  }
  dequeue(receive, state);
  if (wanted.role == Role::receive) {
    processes_[index(wanted.owner)].unexpected.erase(send);
    return match(send, receive, state, environment);
  }
  environment.probed(send, receive);
  wanted.take_envelope_of(message);
  state.finish(receive);
}

void Matching::dequeue(OperationId receive, State& state) {
  Operation& wanted = state.operations[receive];
  Receiver& receiver = processes_[index(wanted.owner)];
  if (wanted.role == Role::probe) {
    std::erase(receiver.probes, receive);
  } else {
    receiver.posted.erase(receive);
    if (wanted.undecided) --receiver.undecided;
  }
  wanted.undecided = false;
}

void Matching::settle(State& state, Environment& environment) {
  while (!unsettled_.empty()) {
    const Receiver& receiver = processes_[index(unsettled_.back())];
    unsettled_.pop_back();
    for (bool changed = true; changed && !receiver.unexpected.empty();) {
      changed = false;
      for (const OperationId receive : receiver.posted.fronts()) changed |= try_match(receive, state, environment);
    }
    for (const OperationId probe : std::vector(receiver.probes)) try_match(probe, state, environment);
  }
}

void Matching::receive_claimed(OperationId receive, const Step& step, State& state, Environment& environment) {
  Operation& wanted = state.operations[receive];
  wanted.claimed = false;
  wanted.wildcard = false;
  if (!wanted.matched) return;
  wanted.complete = false;
  wanted.origin = step.event;
  wanted.site = step.call.site;
  wanted.type = step.call.receive.type;
  // Programs size this buffer from the probe's status, so after another match it still fits.
  if (state.anomalies.matches_as_recorded()) wanted.recorded_size = state.program->recorded_size(step.call.receive);
  move_data(wanted.partner, state, environment);
}

void Matching::deliver(OperationId send, State& state) {
  Operation& message = state.operations[send];
  if (message.arrived) return;
  message.arrived = true;
  if (!message.matched) {
    const Receiver& receiver = processes_[index(message.peer)];
    if (receiver.undecided > 0 || !receiver.probes.empty()) reconsider(message.peer);
  } else if (!state.operations[message.partner].claimed) {
    finish_transfer(send, state);
  }
}

// Section 3.8.4. A cancel that failed in the recording fails here too, so its request still waits for its match.
void Matching::cancel(OperationId id, State& state) {
  Operation& operation = state.operations[id];
  operation.cancelling = true;
  if (operation.role != Role::receive || !operation.undecided || !was_cancelled(operation, *state.program)) return;
  processes_[index(operation.owner)].unsure_cancel |= state.program->outcome(operation.origin, operation.part).unsure;
  abandon(id, state);
}

void Matching::abandon(OperationId receive, State& state) {
  dequeue(receive, state);
  reconsider(state.operations[receive].owner);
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

void Matching::list_questions(std::vector<OpenQuestion>& open, const State& state) const {
  const auto list = [&](OperationId receive) {
    const Operation& wanted = state.operations[receive];
    if (!wanted.undecided) return;
    const std::vector<Option> options = senders_for(receive, wanted.source, state);
    if (options.empty()) return;
    open.emplace_back(Question{Freedom::sender, wanted.origin, wanted.part, options,
                               recorded_sender(*state.program, wanted.origin, wanted.part), receive});
  };
  for (const Receiver& receiver : processes_) {
    if (receiver.unexpected.empty()) continue;
    if (receiver.undecided > 0) std::ranges::for_each(receiver.posted.fronts(), list);
    std::ranges::for_each(receiver.probes, list);
  }
}

bool Matching::take(const Choice& choice, State& state, Environment& environment) {
  const ProcessId process = state.threads[choice.event.thread].process;
  const auto take_among = [&](const std::vector<OperationId>& receives) {
    const OperationId receive = state.operations.find_incomplete(receives, choice.event, choice.part);
    if (receive == OperationId::none) return false;
    const std::vector<Option> options = senders_for(receive, as<Rank>(choice.answer), state);
    if (options.empty()) return false;
    reconsider(process);
    match_waiting(receive, options.front().operation, state, environment);
    return true;
  };
  return take_among(processes_[index(process)].probes) || take_among(posted_at(process).fronts());
}

std::optional<std::int64_t> Matching::recorded_answer(const Choice& choice, const State& state) const {
  return recorded_sender(*state.program, choice.event, choice.part);
}

// A sender's later messages cannot overtake the one that is on offer.
std::vector<ProcessId> Matching::later_sources(const OpenQuestion& question, const State& state) const {
  const Operation& receive = state.operations[question.asker];
  const std::span<const ProcessId> senders = state.comms[receive.comm].peer_processes(receive.member);
  std::vector<ProcessId> sources(senders.begin(), senders.end());
  for (const std::int64_t rank : question.answers) sources[static_cast<std::size_t>(rank)] = ProcessId::none;
  std::erase(sources, ProcessId::none);
  return sources;
}

std::vector<ProcessId> Matching::recorded_sources(const OpenQuestion& question, const State& state) const {
  const ProcessId sender = recorded_peer(state.operations[question.asker], state);
  return sender == ProcessId::none ? std::vector<ProcessId>() : std::vector{sender};
}

}  // namespace mpirewind::mpi
