// Making communicators (MPI 3.1, chapter 6) and joining jobs (chapter 10). A new communicator is known by the
// collective that made it and by its first member, so each member finds the same one without hearing from the others.
#include <algorithm>

#include "sim/mpi/machine.hpp"
#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

// Appends the members of `group` that `ranks` names, or all of them if it names none.
void append_members(Communicator& made, const Communicator& parent, Communicator::Span group, const List& ranks) {
  if (ranks.empty()) {
    const auto first = parent.members.begin() + group.first;
    made.members.insert(made.members.end(), first, first + group.size);
  }
  for (const std::int64_t rank : ranks) {
    if (rank >= 0 && rank < group.size)
      made.members.push_back(parent.members[group.first + static_cast<std::size_t>(rank)]);
  }
}

void close_first_group(Communicator& made) { made.split = static_cast<std::uint32_t>(made.members.size()); }

}  // namespace

void Machine::bind(ProcessId process, Handle handle, CommId comm, std::uint32_t likely_member) {
  if (comm == CommId::none || raw(handle) < 0) return;
  if (const auto member = directory_->member_of(comm, process, likely_member)) {
    state_of(process).comms.set(handle, {comm, *member});
  }
}

void Machine::derive(const Step& step, const Membership& parent) {
  if (raw(step.call.made) < 0) return;
  const Communicator& old = (*this)[parent.comm];
  const bool in_second_group = parent.member >= old.split;
  const bool lists_members = step.meaning.action == Action::derive_comm;
  const List& own = program_->trace().lists[lists_members ? step.call.items : ListId::none];
  const List& remote = program_->trace().lists[lists_members ? step.call.results : ListId::none];
  const List& first_ranks = in_second_group ? remote : own;
  const std::uint64_t key = hash_of(old.key, parent.collectives, first_ranks.empty() ? 0 : first_ranks.front());
  const CommId comm = directory_->intern(key, [&](Communicator& made) {
    made.origin = step.event;
    if (step.meaning.action == Action::merge_comm) {
      const bool reversed = (step.call.value == 1) != in_second_group;
      made.members = old.members;
      std::rotate(made.members.begin(), made.members.begin() + (reversed ? old.split : 0), made.members.end());
      return close_first_group(made);
    }
    append_members(made, old, {0, old.split}, first_ranks);
    close_first_group(made);
    append_members(made, old, old.second_group(), in_second_group ? own : remote);
  });
  bind(step.process, step.call.made, comm, parent.member);
}

// MPI_Comm_create_group is collective over its group alone, and calls are told apart by their tags (section 6.4.2).
void Machine::join_group(const Step& step) {
  const Membership* parent = membership_for(step);
  if (parent == nullptr || step.call.made == Handle::null) return;
  const Communicator& old = (*this)[parent->comm];
  const auto describe = [&](Communicator& made) {
    made.origin = step.event;
    append_members(made, old, {0, old.split}, program_->trace().lists[step.call.items]);
    close_first_group(made);
  };
  // The whole group is the same whether or not a member lists it.
  const List& ranks = program_->trace().lists[step.call.items];
  const bool is_whole = ranks.size() == old.split && std::ranges::is_sorted(ranks);
  const std::uint64_t key =
      hash_of(old.key, Action::group_comm, is_whole ? ListId::none : step.call.items, step.call.send.tag);
  const CommId group = directory_->intern(key, describe);
  const auto member = directory_->member_of(group, step.process, parent->member);
  if (!member) return;
  const std::uint64_t ordinal = group_ordinals_[{group, step.process}]++;
  bind(step.process, step.call.made, directory_->intern(hash_of(key, ordinal), describe), *member);
  enter_collective(step, group, *member, ordinal);
}

// One side is complete. Its leader's arguments say where the other side is.
void Machine::seek_other_side(CollectiveId collective_id) {
  const CollectiveInstance& collective = collectives_[collective_id];
  const Communicator& comm = (*this)[collective.comm];
  const std::uint32_t leader = comm.peer_of(0, collective.first.root).value_or(0);
  const EventRef event = collective.participants[leader].event;
  const Call call = program_->call(event);
  Offer offer{
      collective_id, semantics(call.function).action, event, comm.members[leader], ProcessId::none, raw(call.text),
      call.value};
  if (offer.action == Action::spawn) return spawn(collective_id, event, call);
  bool reachable = call.outcome != Outcome::rejected && offer.link >= 0;
  if (offer.action == Action::bridge_comms) {
    const Membership* bridge = membership_of(offer.leader, call.handle);
    const auto other = bridge == nullptr ? std::nullopt : (*this)[bridge->comm].peer_of(bridge->member, call.send.peer);
    reachable &= other.has_value();
    if (other) offer.other_leader = (*this)[bridge->comm].members[*other];
    if (other) offer.channel = hash_of(bridge->comm, call.send.tag);
  } else if (offer.action == Action::connect && port_owners_.contains(call.text)) {
    offer.other_leader = port_owners_[call.text];
  }
  if (!reachable) return open_up(collective_id, CommId::none, 0);
  for (const Participant& participant : collective.participants)
    operations_[participant.operation].peer = offer.other_leader;
  offers_.push_back(offer);
  settle_offers();
}

void Machine::spawn(CollectiveId collective_id, EventRef event, const Call& call) {
  const Trace& trace = program_->trace();
  const auto job = as<JobId>(call.value);
  if (call.value < 0 || index(job) >= trace.jobs.size() || !trace[job].spawned)
    return open_up(collective_id, CommId::none, 0);
  const CommId world = directory_->world_of(job);
  const CommId link = directory_->intern(Directory::parents_key(job), [&](Communicator& made) {
    made.origin = event;
    made.members = (*this)[collectives_[collective_id].comm].members;
    close_first_group(made);
    append_members(made, (*this)[world], {0, trace[job].size}, {});
  });
  start_job(job);
  for (Observer* observer : observers_) observer->job_started(*this, job, event);
  open_up(collective_id, link, 0);
}

std::vector<Option> Machine::clients_for(const Offer& accept) const {
  std::vector<Option> options;
  for (const Offer& client : offers_) {
    const bool same_port = client.channel == accept.channel || (accept.link > 0 && client.link == accept.link);
    if (client.action != Action::connect || !same_port) continue;
    options.push_back({raw(client.leader), collectives_[client.collective].participants.front().operation});
  }
  return options;
}

std::optional<std::int64_t> Machine::recorded_client(const Offer& accept) const {
  if (accept.link == 0) return std::nullopt;
  for (const Offer& client : offers_) {
    if (client.action == Action::connect && client.link == accept.link) return raw(client.leader);
  }
  return no_answer;
}

void Machine::settle_offers() {
  for (const Offer& one : offers_) {
    if (one.action == Action::accept) {
      const std::vector<Option> options = clients_for(one);
      if (options.empty()) continue;
      const auto answer = driver_->choose(*this, {Freedom::client, one.event, 0, options, recorded_client(one)});
      if (answer && take({Freedom::client, one.event, 0, *answer})) return;
    } else if (one.action != Action::connect) {
      for (const Offer& other : offers_) {
        const bool facing =
            one.action == Action::join || (one.other_leader == other.leader && other.other_leader == one.leader);
        if (&other != &one && other.action == one.action && other.channel == one.channel && facing) {
          return pair_up(one.collective, other.collective);
        }
      }
    }
  }
}

void Machine::pair_up(CollectiveId one, CollectiveId other) {
  std::erase_if(offers_, [&](const Offer& offer) { return offer.collective == one || offer.collective == other; });
  // The order of the two groups must not depend on which side came first.
  if ((*this)[collectives_[other].comm].members.front() < (*this)[collectives_[one].comm].members.front())
    std::swap(one, other);
  const CollectiveInstance& left = collectives_[one];
  const CollectiveInstance& right = collectives_[other];
  const std::uint64_t key = hash_of((*this)[left.comm].key, left.ordinal, (*this)[right.comm].key, right.ordinal);
  const CommId link = directory_->intern(key, [&](Communicator& made) {
    made.origin = left.participants.front().event;
    made.members = (*this)[left.comm].members;
    close_first_group(made);
    append_members(made, (*this)[right.comm], {0, static_cast<std::uint32_t>(right.participants.size())}, {});
  });
  open_up(one, link, 0);
  open_up(other, link, (*this)[link].split);
}

// Lets one side go on with its new communicator, or with none if the other side is not in the trace.
void Machine::open_up(CollectiveId collective_id, CommId made, std::uint32_t first_member) {
  CollectiveInstance& collective = collectives_[collective_id];
  collective.unpaired = false;
  ++collective.pins;
  for (std::uint32_t member = 0; member < collective.participants.size(); ++member) {
    const EventRef event = collective.participants[member].event;
    bind(program_->process_of(event.thread), program_->call(event).made, made, first_member + member);
    threads_[index(event.thread)].blind |= made == CommId::none;
    if (collective.participants[member].dismissed) let_out(collective_id, member);
  }
  unpin(collective_id);
}

}  // namespace mpirewind
