#include "sim/mpi/connections.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind::mpi {

void Connections::add_side(CollectiveId id, const CollectiveInstance& collective, State& state,
                           Environment& environment) {
  const Communicator& comm = state.comms[collective.comm];
  const std::uint32_t leader = comm.peer_of(0, collective.first.root).value_or(0);
  const EventRef event = collective.participants[leader].event;
  const Call call = state.program->call(event);
  WaitingSide side{.collective = id,
                   .comm = collective.comm,
                   .ordinal = collective.ordinal,
                   .first = collective.participants.front(),
                   .action = semantics(call.function).action,
                   .event = event,
                   .leader = comm.members[leader],
                   .channel = raw(call.text),
                   .link = call.value};
  if (side.action == Action::spawn) return spawn(side, state, environment);
  bool reachable = call.outcome != Outcome::rejected && side.link >= 0;
  if (side.action == Action::bridge_comms) {
    const Membership bridge = state.comms.membership(side.leader, call.handle);
    if (bridge.comm != CommId::none)
      side.other_leader = state.comms[bridge.comm].process_of(bridge.member, call.send.peer);
    side.channel = hash_of(bridge.comm, call.send.tag);
    reachable &= side.other_leader != ProcessId::none;
  } else if (side.action == Action::connect && port_owners_.contains(call.text)) {
    side.other_leader = port_owners_[call.text];
  }
  if (!reachable) return connected_.push_back({id});
  for (const Participant& participant : collective.participants)
    state.operations[participant.operation].peer = side.other_leader;
  waiting_.push_back(side);
  find_pair(state, environment);
}

void Connections::spawn(const WaitingSide& parents, State& state, Environment& environment) {
  const auto job = as<JobId>(parents.link);
  if (parents.link < 0 || index(job) >= state.trace().jobs.size() || !state.trace()[job].spawned)
    return connected_.push_back({parents.collective});
  connected_.push_back({parents.collective, state.comms.join_children(parents.comm, job, parents.event)});
  state.start_job(job);
  environment.job_started(job, parents.event);
}

std::vector<Option> Connections::clients_for(const WaitingSide& accept) const {
  std::vector<Option> options;
  for (const WaitingSide& client : waiting_) {
    const bool same_port = client.channel == accept.channel || (accept.link > 0 && client.link == accept.link);
    if (accept.action == Action::accept && client.action == Action::connect && same_port)
      options.push_back({raw(client.leader), client.first.operation});
  }
  return options;
}

std::optional<std::int64_t> Connections::recorded_client(const WaitingSide& accept) const {
  if (accept.link == 0) return std::nullopt;
  for (const WaitingSide& client : waiting_) {
    if (client.action == Action::connect && client.link == accept.link) return raw(client.leader);
  }
  return no_answer;
}

void Connections::find_pair(State& state, Environment& environment) {
  for (const WaitingSide& one : waiting_) {
    if (const std::vector<Option> options = clients_for(one); !options.empty()) {
      const auto answer = environment.choose({Freedom::client, one.event, 0, options, recorded_client(one)});
      if (answer && take({Freedom::client, one.event, 0, *answer}, state, environment)) return;
    }
    if (one.action == Action::accept || one.action == Action::connect) continue;
    for (const WaitingSide& other : waiting_) {
      const bool facing =
          one.action == Action::join || (one.other_leader == other.leader && other.other_leader == one.leader);
      if (&other != &one && other.action == one.action && other.channel == one.channel && facing)
        return pair_up(one, other, state);
    }
  }
}

void Connections::pair_up(WaitingSide one, WaitingSide other, State& state) {
  std::erase_if(waiting_, [&](const WaitingSide& side) {
    return side.collective == one.collective || side.collective == other.collective;
  });
  // The order of the two groups must not depend on which side came first.
  Communicators& comms = state.comms;
  if (comms[other.comm].members.front() < comms[one.comm].members.front()) std::swap(one, other);
  const std::uint64_t key = hash_of(comms[one.comm].key, one.ordinal, comms[other.comm].key, other.ordinal);
  const CommId made = comms.join(key, one.first.event, one.comm, other.comm);
  connected_.push_back({one.collective, made, 0});
  connected_.push_back({other.collective, made, comms[made].split});
}

void Connections::list_questions(std::vector<OpenQuestion>& open, const State& /*state*/) const {
  for (const WaitingSide& side : waiting_) {
    if (const std::vector<Option> options = clients_for(side); !options.empty())
      open.emplace_back(Question{Freedom::client, side.event, 0, options, recorded_client(side)});
  }
}

bool Connections::take(const Choice& choice, State& state, Environment& /*environment*/) {
  const auto accept = std::ranges::find(waiting_, choice.event, &WaitingSide::event);
  if (accept == waiting_.end()) return false;
  const std::vector<Option> options = clients_for(*accept);
  const auto chosen = std::ranges::find(options, choice.answer, &Option::answer);
  if (chosen == options.end()) return false;
  if (recorded_client(*accept).value_or(choice.answer) != choice.answer) {
    state.anomalies.note_other_match();
    state.anomalies.lower_fidelity(Fidelity::changed);
  }
  const CollectiveId client = state.operations[chosen->operation].collective;
  pair_up(*accept, *std::ranges::find(waiting_, client, &WaitingSide::collective), state);
  return true;
}

std::optional<std::int64_t> Connections::recorded_answer(const Choice& choice, const State& /*state*/) const {
  const auto accept = std::ranges::find(waiting_, choice.event, &WaitingSide::event);
  return accept == waiting_.end() ? std::nullopt : recorded_client(*accept);
}

// Anybody may connect.
std::vector<ProcessId> Connections::later_sources(const OpenQuestion& /*question*/, const State& state) const {
  std::vector<ProcessId> everyone(state.trace().processes.size());
  for (std::size_t process = 0; process < everyone.size(); ++process) everyone[process] = as<ProcessId>(process);
  return everyone;
}

// Which client an accept took shows only in the communicator that it made.
std::uint64_t Connections::fingerprint(const State& state) const {
  return waiting_.empty() && port_owners_.empty() ? 0 : state.comms.fingerprint();
}

}  // namespace mpirewind::mpi
