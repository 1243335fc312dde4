#include "sim/mpi/collectives.hpp"

#include <algorithm>

#include "sim/mpi/collective_rules.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind::mpi {

CollectiveId Collectives::find_or_add(const Step& step, const CollectivePlace& place, const State& state) {
  const auto [entry, is_first] = open_.try_emplace({place.comm, place.ordinal, place.round});
  if (!is_first) return entry->second;
  entry->second = pool_.add();
  CollectiveInstance& fresh = pool_[entry->second];
  fresh = {.comm = place.comm,
           .ordinal = place.ordinal,
           .round = place.round,
           .rooted = place.rooted,
           .participants = std::move(fresh.participants),
           .first = step.call,
           .first_member = place.member,
           .unpaired = needs_other_side(step.meaning.action)};
  fresh.participants.assign(state[place.comm].members.size(), {});
  return entry->second;
}

OperationId Collectives::enter(const Step& step, const CollectivePlace& place, EventRef origin, std::uint32_t part,
                               State& state) {
  const CollectiveId id = find_or_add(step, place, state);
  CollectiveInstance& collective = pool_[id];
  if (collective.participants[place.member].entered()) return OperationId::none;  // MPI_Finalize, a second time

  const OperationId participant = state.add({.role = Role::participant,
                                             .pending = true,
                                             .comm = place.comm,
                                             .member = place.member,
                                             .site = step.call.site,
                                             .part = part,
                                             .collective = id},
                                            origin);
  collective.participants[place.member] = {step.event, participant, origin};
  ++collective.entered;
  state.tell(&Observer::joined, id, place.member);
  check_agreement(id, collective, {place.member, step.call}, *fitting_, state);
  if (collective.broken) return participant;

  // The driver may dismiss everyone at once, and the collective must outlast that.
  collective.in_use = true;
  collective.participants[place.member].conducted = state.driver->conduct(*state.machine, id, place.member);
  if (collective.full()) {
    for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
      if (!collective.participants[member].conducted) dismiss(id, member, state);
    }
    if (collective.unpaired) add_side(id, state);
  }
  collective.in_use = false;
  remove_if_over(id);
  return participant;
}

void Collectives::dismiss(CollectiveId id, std::uint32_t member, State& state) {
  CollectiveInstance& collective = pool_[id];
  collective.participants[member].dismissed = true;
  if (!collective.unpaired && !collective.broken) complete_member(id, member, state);
}

// Gives the members of an unpaired collective their intercommunicator, in which they come from `first_member` on. It
// is none if the other side is not in the trace.
void Collectives::connect(CollectiveId id, CommId made, std::uint32_t first_member, State& state) {
  CollectiveInstance& collective = pool_[id];
  collective.unpaired = false;
  for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
    const EventRef event = collective.participants[member].event;
    state.comms.bind(event, state[event.thread].process, state.program->call(event).made, made, first_member + member);
    state.comms.pass_on_session(state[event.thread].process, collective.comm, made, true);
    if (made == CommId::none) state[event.thread].blind = true;
    if (collective.participants[member].dismissed) complete_member(id, member, state);
  }
}

void Collectives::complete_member(CollectiveId id, std::uint32_t member, State& state) {
  const OperationId participant = std::exchange(pool_[id].participants[member].operation, OperationId::none);
  if (participant == OperationId::none) return;
  state[participant].collective = CollectiveId::none;
  state.finish(participant);
  ++pool_[id].left;
  remove_if_over(id);
}

void Collectives::remove_if_over(CollectiveId id) {
  const CollectiveInstance& collective = pool_[id];
  if (collective.in_use || collective.left < collective.participants.size()) return;
  open_.erase({collective.comm, collective.ordinal, collective.round});
  pool_.remove(id);
}

std::vector<CollectiveId> Collectives::open() const {
  std::vector<CollectiveId> ids;
  ids.reserve(open_.size());
  for (const auto& [place, id] : open_) ids.push_back(id);
  return ids;
}

bool Collectives::has_its_data(const Operation& participant, const State& state) const {
  const CollectiveInstance& collective = pool_[participant.collective];
  return !collective.unpaired &&
         mpirewind::has_its_data(*state.program, state[collective.comm], collective, participant.member);
}

std::optional<Freedom> Collectives::relaxation_of(const Operation& operation, const State& state) const {
  if (operation.role != Role::participant || is_broken(operation) || pool_[operation.collective].full() ||
      !has_its_data(operation, state)) {
    return std::nullopt;
  }
  return Freedom::leave;
}

// The calls that join two groups: MPI_Intercomm_create (section 6.6.2), and spawn, accept, connect and join (chapter
// 10). Each side is a collective of its own. Once that is full, its leader's arguments say where the other is.
void Collectives::add_side(CollectiveId id, State& state) {
  const CollectiveInstance& collective = pool_[id];
  const Communicator& comm = state[collective.comm];
  const std::uint32_t leader = collective.leader_in(comm);
  const EventRef event = collective.participants[leader].event;
  const Call call = state.program->call(event);
  WaitingSide side{.collective = id,
                   .action = semantics(call.function).action,
                   .event = event,
                   .leader = comm.members[leader],
                   .channel = raw(call.text),
                   .link = call.value};
  if (side.action == Action::spawn) return spawn(side, state);
  bool reachable = call.outcome != Outcome::rejected && side.link >= 0;
  if (side.action == Action::bridge_comms) {
    const Membership bridge = state.comms.membership(side.leader, call.handle);
    if (bridge.comm != CommId::none) side.other_leader = state[bridge.comm].process_of(bridge.member, call.send.peer);
    side.channel = hash_of(bridge.comm, call.send.tag);
    reachable &= side.other_leader != ProcessId::none;
  } else if (side.action == Action::connect && port_owners_.contains(call.text)) {
    side.other_leader = port_owners_[call.text];
  }
  if (!reachable) return leave_unpaired(id, state);
  for (const Participant& participant : collective.participants) state[participant.operation].peer = side.other_leader;
  waiting_.push_back(side);
  find_pair(state);
}

void Collectives::spawn(const WaitingSide& parents, State& state) {
  const auto job = as<JobId>(parents.link);
  if (parents.link < 0 || index(job) >= state.trace().jobs.size() || !state.trace()[job].spawned)
    return leave_unpaired(parents.collective, state);
  const CommId made = state.comms.join_children(pool_[parents.collective].comm, job, parents.event);
  state.start_job(job);
  state.tell(&Observer::job_started, job, parents.event);
  connect(parents.collective, made, 0, state);
  state.driver->paired(*state.machine, parents.collective, {.children = job});
}

void Collectives::leave_unpaired(CollectiveId id, State& state) {
  connect(id, CommId::none, 0, state);
  state.driver->paired(*state.machine, id, {});
}

// It has no options unless the side is an accept.
Question Collectives::question_of(const WaitingSide& accept) const {
  Question question{Freedom::client, accept.event};
  for (const WaitingSide& client : waiting_) {
    if (accept.action != Action::accept || client.action != Action::connect) continue;
    const bool linked = accept.link > 0 && client.link == accept.link;
    if (linked && !question.recorded) question.recorded = raw(client.leader);
    if (linked || client.channel == accept.channel)
      question.options.push_back({raw(client.leader), pool_[client.collective].participants.front().operation});
  }
  if (accept.link != 0 && !question.recorded) question.recorded = no_answer;
  return question;
}

void Collectives::find_pair(State& state) {
  for (const WaitingSide& one : waiting_) {
    const auto answer = state.ask(question_of(one));
    if (answer && take({Freedom::client, one.event, 0, *answer}, state)) return;
    if (one.action == Action::accept || one.action == Action::connect) continue;
    for (const WaitingSide& other : waiting_) {
      const bool facing =
          one.action == Action::join || (one.other_leader == other.leader && other.other_leader == one.leader);
      if (&other != &one && other.action == one.action && other.channel == one.channel && facing)
        return pair_up(one, other, state);
    }
  }
}

void Collectives::pair_up(WaitingSide one, WaitingSide other, State& state) {
  std::erase_if(waiting_, [&](const WaitingSide& side) {
    return side.collective == one.collective || side.collective == other.collective;
  });
  // The order of the two groups must not depend on which side came first.
  if (state[pool_[other.collective].comm].members.front() < state[pool_[one.collective].comm].members.front())
    std::swap(one, other);
  const CollectiveInstance& first = pool_[one.collective];
  const CollectiveInstance& second = pool_[other.collective];
  const std::uint64_t key = hash_of(state[first.comm].key, first.ordinal, state[second.comm].key, second.ordinal);
  const CommId made = state.comms.join(key, first.participants.front().event, first.comm, second.comm);
  connect(one.collective, made, 0, state);
  connect(other.collective, made, state[made].split, state);
  state.driver->paired(*state.machine, one.collective, {.collective = other.collective});
}

void Collectives::list_questions(std::vector<Question>& open, const State& /*state*/) const {
  for (const WaitingSide& side : waiting_) open.push_back(question_of(side));
}

bool Collectives::take(const Choice& choice, State& state) {
  const auto accept = std::ranges::find(waiting_, choice.event, &WaitingSide::event);
  if (accept == waiting_.end()) return false;
  const Question question = question_of(*accept);
  const auto chosen = std::ranges::find(question.options, choice.answer, &Option::answer);
  if (chosen == question.options.end()) return false;
  if (question.recorded.value_or(choice.answer) != choice.answer) {
    state.anomalies.note_other_match();
    state.anomalies.lower_fidelity(Fidelity::changed);
  }
  const CollectiveId client = state[chosen->operation].collective;
  pair_up(*accept, *std::ranges::find(waiting_, client, &WaitingSide::collective), state);
  return true;
}

std::optional<std::int64_t> Collectives::recorded_answer(const Choice& choice, const State& /*state*/) const {
  const auto accept = std::ranges::find(waiting_, choice.event, &WaitingSide::event);
  return accept == waiting_.end() ? std::nullopt : question_of(*accept).recorded;
}

// Anybody may connect.
std::vector<ProcessId> Collectives::later_sources(const Question& /*question*/, const State& state) const {
  std::vector<ProcessId> everyone(state.trace().processes.size());
  for (std::size_t process = 0; process < everyone.size(); ++process) everyone[process] = as<ProcessId>(process);
  return everyone;
}

// Which client an accept took shows only in the communicator that it made.
std::uint64_t Collectives::fingerprint(const State& state) const {
  return waiting_.empty() && port_owners_.empty() ? 0 : state.comms.fingerprint();
}

}  // namespace mpirewind::mpi
