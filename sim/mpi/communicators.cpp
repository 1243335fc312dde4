#include "sim/mpi/communicators.hpp"

#include <algorithm>

#include "sim/mpi/collective_rules.hpp"
#include "sim/program/hash.hpp"
#include "traces/group.hpp"
#include "traces/sessions.hpp"
#include "traces/thread_level.hpp"

namespace mpirewind::mpi {
namespace {

enum class PredefinedComm : std::uint8_t { world, self, finalize, parents, partitions, session, session_end };

// Up to this many members, a scan beats an index.
constexpr std::size_t scanned_members_max = 64;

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

// Where calls are missing, one member may know of a communicator that another does not.
Communicators::Communicators(const Trace& trace)
    : trace_(&trace),
      sessions_are_known_(uses_sessions(trace) && trace.gaps.empty() && trace.blind_spots.empty() &&
                          !has_in_place_of_session(trace, Handle::none) &&
                          !has_in_place_of_session(trace, Handle::null)),
      processes_(trace.processes.size()) {}

// The communicator with this key. `describe` fills in its members if it is new.
template <typename Describe>
CommId Communicators::intern(std::uint64_t key, Describe describe) const {
  if (const auto known = catalogue_->by_key.find(key); known != catalogue_->by_key.end()) return known->second;
  const auto made = std::make_shared<Communicator>(Communicator{.key = key});
  describe(*made);
  if (!shares_) catalogue_ = std::make_shared<Catalogue>(*catalogue_);
  catalogue_->comms.push_back(made);
  return catalogue_->by_key[key] = as<CommId>(catalogue_->comms.size() - 1);
}

CommId Communicators::whole_job(std::uint64_t key, JobId job) const {
  return intern(key, [&](Communicator& made) {
    for (std::uint32_t rank = 0; rank < (*trace_)[job].size; ++rank)
      made.members.push_back(as<ProcessId>(raw((*trace_)[job].first) + rank));
    close_first_group(made);
  });
}

CommId Communicators::start_job(JobId job) {
  const CommId world = whole_job(hash_of(PredefinedComm::world, job), job);
  std::uint32_t member = 0;
  for (const ProcessId process : (*this)[world].members) processes_[index(process)].world = {{world, member++}};
  return world;
}

Membership Communicators::other_membership(ProcessId process, Handle handle) const {
  if (const Entry* entry = processes_[index(process)].others.find(handle)) return entry->membership;
  if (handle != Handle::self) return {};
  return {intern(hash_of(PredefinedComm::self, process), [&](Communicator& made) {
    made.members = {process};
    close_first_group(made);
  })};
}

std::optional<std::uint32_t> Communicators::member_of(CommId comm, ProcessId process, std::uint32_t likely) const {
  const std::vector<ProcessId>& members = (*this)[comm].members;
  if (likely < members.size() && members[likely] == process) return likely;
  if (members.size() <= scanned_members_max || !(shares_ || catalogue_->members.contains(comm))) {
    const auto found = std::ranges::find(members, process);
    return found == members.end() ? std::nullopt : std::optional<std::uint32_t>(found - members.begin());
  }
  auto& places = shares_ ? catalogue_->members[comm] : catalogue_->members.at(comm);
  if (places.empty()) {
    for (std::uint32_t member = 0; member < members.size(); ++member) places.emplace(members[member], member);
  }
  const auto found = places.find(process);
  return found == places.end() ? std::nullopt : std::optional(found->second);
}

void Communicators::bind(EventRef maker, ProcessId process, Handle handle, CommId comm, std::uint32_t likely_member) {
  if (comm == CommId::none || raw(handle) < 0) return;
  if (const auto member = member_of(comm, process, likely_member))
    processes_[index(process)].others.set(handle, {{comm, *member}, 0, maker});
}

CommId Communicators::context_of_partitions(CommId comm, std::int64_t nth) const {
  return context_of(comm, hash_of(PredefinedComm::partitions, (*this)[comm].key, nth));
}

CommId Communicators::context_of(CommId comm, std::uint64_t key) const {
  return intern(key, [&](Communicator& made) {
    made = (*this)[comm];
    made.key = key;
    made.base = comm;
  });
}

EventRef Communicators::maker_for(ProcessId process, CommId comm) const {
  if ((*this)[comm].base != CommId::none) comm = (*this)[comm].base;
  EventRef maker = (*this)[comm].origin;
  processes_[index(process)].others.for_each([&](Handle /*handle*/, const Entry& entry) {
    if (entry.membership.comm == comm) maker = entry.maker;
  });
  return maker;
}

// The n-th collective call of each member on a communicator belongs to its n-th collective, blocking or not (sections
// 5.12 and 5.13).
std::optional<CollectivePlace> Communicators::enter_collective(const Step& step) {
  const Action action = step.meaning.action;
  if (action == Action::finalize) {
    // It is collective over the job (section 8.7), but has no place in the order of any communicator's calls.
    const Process& process = (*trace_)[step.process];
    if ((*trace_)[process.job].size == 1) return CollectivePlace{};
    return CollectivePlace{whole_job(hash_of(PredefinedComm::finalize, process.job), process.job),
                           static_cast<std::uint32_t>(process.rank)};
  }
  // MPI_Comm_join takes a socket in place of a communicator.
  const Handle handle = action == Action::join ? Handle::self : step.call.comm;
  const Membership parent = membership(step.process, handle);
  if (parent.comm == CommId::none) return std::nullopt;
  if (action == Action::group_comm) return enter_group(step, parent);
  const Communicator& comm = (*this)[parent.comm];
  if (step.call.root != Rank::none && !comm.is_inter() && !comm.peer_of(parent.member, step.call.root))
    return std::nullopt;

  if (step.meaning.form == Form::persistent && step.call.value < 0)
    return CollectivePlace{parent.comm, parent.member, static_cast<std::uint64_t>(step.call.value), 1};
  Handles& handles = processes_[index(step.process)];
  if (handle == Handle::self && handles.others.find(handle) == nullptr) handles.others.set(handle, {parent});
  Entry& entry = handle == Handle::world ? handles.world : *handles.others.find(handle);
  const CollectivePlace place{parent.comm, parent.member, entry.collectives++, 0, count_rooted(step, entry)};
  if (step.meaning.makes != Object::none && !needs_other_side(action) && raw(step.call.made) >= 0) derive(step, place);
  return place;
}

std::size_t Communicators::handle_count() const {
  std::size_t count = 0;
  for (const Handles& handles : processes_) count += handles.others.extent();
  return count;
}

CollectiveCounts Communicators::count_collectives() const {
  CollectiveCounts counts;
  const auto count = [&](Handle /*handle*/, const Entry& entry) {
    if (entry.membership.member == 0 && entry.collectives > 0) counts[entry.membership.comm] = entry.collectives;
  };
  for (const Handles& handles : processes_) {
    count(Handle::world, handles.world);
    handles.others.for_each(count);
  }
  return counts;
}

void Communicators::count_skipped(const CollectiveCounts& before, std::uint64_t times) {
  for (const auto& [comm, count] : count_collectives()) {
    if (before.contains(comm)) skipped_[comm] += times * (count - before.at(comm));
  }
}

RootedCount Communicators::count_rooted(const Step& step, Entry& entry) {
  const Function function = step.call.function;
  if (function != Function::Bcast && function != Function::Reduce) return {};
  if (step.call.send.count == 0 && step.call.receive.count == 0) return {};
  const std::uint32_t nth = std::max(entry.last_bcast, entry.last_reduce) + 1;
  return {nth, std::exchange(function == Function::Bcast ? entry.last_bcast : entry.last_reduce, nth)};
}

void Communicators::derive(const Step& step, const CollectivePlace& parent) {
  const Communicator& old = (*this)[parent.comm];
  const bool in_second_group = parent.member >= old.split;
  const bool lists_members = step.meaning.action == Action::derive_comm;
  const List& own = trace_->lists[lists_members ? step.call.items : ListId::none];
  const List& remote = trace_->lists[lists_members ? step.call.results : ListId::none];
  const List& first_ranks = in_second_group ? remote : own;
  const std::uint64_t key = hash_of(old.key, parent.ordinal, first_ranks.empty() ? 0 : first_ranks.front());
  const CommId comm = intern(key, [&](Communicator& made) {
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
  bind(step.event, step.process, step.call.made, comm, parent.member);
  pass_on_session(step.process, parent.comm, comm, false);
}

// MPI_Comm_create_group is collective over its group alone, and calls are told apart by their tags (section 6.4.2).
CollectivePlace Communicators::enter_group(const Step& step, const Membership& parent) {
  if (step.call.made == Handle::null) return {};
  const Communicator& old = (*this)[parent.comm];
  // The two groups of an intercommunicator go by their lists.
  const bool is_second =
      step.call.results != ListId::none && trace_->lists[step.call.results] < trace_->lists[step.call.items];
  const ListId first = is_second ? step.call.results : step.call.items;
  const ListId second = is_second ? step.call.items : step.call.results;
  const List& ranks = trace_->lists[first];
  const auto describe = [&](Communicator& made) {
    made.origin = step.event;
    append_members(made, old, {0, old.split}, ranks);
    close_first_group(made);
    if (second != ListId::none) append_members(made, old, {0, old.split}, trace_->lists[second]);
  };
  // The whole group is the same whether or not a member lists it.
  const ListId listed = is_whole_group(ranks, old.split) ? ListId::none : first;
  const std::uint64_t key = hash_of(old.key, Action::group_comm, listed, second, step.call.send.tag, step.call.text);
  const CommId group = intern(key, describe);
  const auto member = member_of(group, step.process, parent.member);
  if (!member) return {};
  const std::uint64_t ordinal = group_ordinals_[{group, step.process}]++;
  const CommId made = intern(hash_of(key, ordinal), describe);
  bind(step.event, step.process, step.call.made, made, *member);
  if (step.meaning.variant != Variant::from_groups) {
    pass_on_session(step.process, parent.comm, made, false);
  } else if (raw(step.call.handle) >= 0) {
    processes_[index(step.process)].in_sessions[made] = {step.call.handle, sessions_are_known_};
  }
  return {group, *member, ordinal};
}

CommId Communicators::join(std::uint64_t key, EventRef origin, CommId first, CommId second) {
  return intern(key, [&](Communicator& made) {
    made.origin = origin;
    made.members = (*this)[first].members;
    close_first_group(made);
    made.members.insert(made.members.end(), (*this)[second].members.begin(), (*this)[second].members.end());
  });
}

CommId Communicators::join_children(CommId parents, JobId children, EventRef spawn) {
  const CommId world = whole_job(hash_of(PredefinedComm::world, children), children);
  return join(hash_of(PredefinedComm::parents, children), spawn, parents, world);
}

void Communicators::get_parent(const Step& step) {
  const auto found = catalogue_->by_key.find(hash_of(PredefinedComm::parents, (*trace_)[step.process].job));
  if (found != catalogue_->by_key.end())
    bind((*this)[found->second].origin, step.process, step.call.made, found->second, 0);
}

void Communicators::free(const Step& step) {
  Handles& handles = processes_[index(step.process)];
  if (step.meaning.action == Action::collective && !handles.in_sessions.empty())
    handles.in_sessions.erase(membership(step.process, step.call.comm).comm);
  handles.others.erase(step.call.comm);
}

void Communicators::pass_on_session(ProcessId process, CommId parent, CommId made, bool joins) {
  auto& in_sessions = processes_[index(process)].in_sessions;
  if (const auto found = in_sessions.find(parent); found != in_sessions.end() && made != CommId::none)
    in_sessions[made] = {found->second.session, found->second.awaits_members && !joins};
}

CommId Communicators::scope_of(ProcessId process, Handle session) const {
  if (raw(session) < 0) return CommId::none;
  return intern(hash_of(PredefinedComm::session, process, session), [&](Communicator& made) {
    made.members = {process};
    close_first_group(made);
  });
}

CommId Communicators::session_scope(ProcessId process, CommId comm) const {
  const auto& in_sessions = processes_[index(process)].in_sessions;
  const auto found = in_sessions.find(comm);
  return found == in_sessions.end() ? CommId::none : scope_of(process, found->second.session);
}

std::vector<CollectivePlace> Communicators::close_session(const Step& step) {
  std::vector<CommId> awaited;
  std::erase_if(processes_[index(step.process)].in_sessions, [&](const auto& entry) {
    const bool ends = entry.second.session == step.call.handle;
    if (ends && entry.second.awaits_members) awaited.push_back(entry.first);
    return ends;
  });
  std::ranges::sort(awaited, {}, [&](CommId comm) { return (*this)[comm].key; });
  std::vector<CollectivePlace> places;
  for (const CommId comm : awaited) {
    if (const auto member = member_of(comm, step.process); member && (*this)[comm].members.size() > 1)
      places.push_back({context_of(comm, hash_of(PredefinedComm::session_end, (*this)[comm].key)), *member});
  }
  return places;
}

std::size_t Communicators::count_open(ProcessId process, Object kind) const {
  std::size_t count = 0;
  processes_[index(process)].others.for_each([&](Handle /*handle*/, const Entry& entry) {
    const EventRef maker = (*this)[entry.membership.comm].origin;
    if (maker.thread != ThreadId::none && semantics(trace_->call(maker).function).makes == kind) ++count;
  });
  return count;
}

std::uint64_t Communicators::fingerprint() const {
  std::uint64_t sum = 0;
  for (std::size_t process = 0; process < processes_.size(); ++process) {
    processes_[process].others.for_each([&](Handle handle, const Entry& entry) {
      sum += hash_of(process, handle, (*this)[entry.membership.comm].key);
    });
  }
  return sum;
}

}  // namespace mpirewind::mpi
