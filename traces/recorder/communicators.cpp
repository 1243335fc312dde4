// Communicators, windows and files, and who is in them. Every query here is local.
#include <numeric>

#include "traces/recorder/arguments.hpp"
#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {
namespace {

constexpr const char* world_pset = "mpi://WORLD";

class OwnGroup {
 public:
  OwnGroup() = default;
  OwnGroup(const OwnGroup&) = delete;
  ~OwnGroup() {
    if (handle_ != 0 && handle_ != state->abi.group_null) ask<"PMPI_Group_free">(&handle_);
  }

  Word* out() { return &handle_; }
  Word get() const { return handle_; }

 private:
  Word handle_ = 0;
};

// The members of `group` as ranks of `within`, with Rank::none for those outside it.
std::vector<std::int64_t> translate(Word group, Word within) {
  int size = 0;
  ask<"PMPI_Group_size">(group, &size);
  std::vector<int> own(size);
  std::vector<int> theirs(size, Abi::undefined);
  std::iota(own.begin(), own.end(), 0);
  if (size > 0) ask<"PMPI_Group_translate_ranks">(group, size, own.data(), within, theirs.data());
  std::ranges::replace(theirs, Abi::undefined, raw(Rank::none));
  return {theirs.begin(), theirs.end()};
}

void add_members(Invocation& call, CallList list, const std::vector<std::int64_t>& members, std::size_t of) {
  if (members.size() != of || !std::ranges::is_sorted(members)) call.add_list(list, members);
}

void read_members(Invocation& call, Word made, const CommInfo& parent) {
  OwnGroup inner;
  OwnGroup outer;
  ask<"PMPI_Comm_group">(made, inner.out());
  ask<"PMPI_Comm_group">(call.handle(Role::comm), outer.out());
  add_members(call, CallList::items, translate(inner.get(), outer.get()), parent.size);
  if (!parent.is_inter()) return;
  OwnGroup remote_inner;
  OwnGroup remote_outer;
  ask<"PMPI_Comm_remote_group">(made, remote_inner.out());
  ask<"PMPI_Comm_remote_group">(call.handle(Role::comm), remote_outer.out());
  add_members(call, CallList::results, translate(remote_inner.get(), remote_outer.get()), parent.remote_size);
}

bool duplicates(Function function) {
  return function == Function::Comm_dup || function == Function::Comm_dup_with_info ||
         function == Function::Comm_idup || function == Function::Comm_idup_with_info;
}

Word null_handle(Object kind) {
  const Abi& abi = state->abi;
  if (kind == Object::communicator) return abi.comm_null;
  return kind == Object::window ? abi.window_null : abi.file_null;
}

}  // namespace

CommInfo ask_about_comm(Word comm) {
  CommInfo info;
  int inter = 0;
  ask<"PMPI_Comm_rank">(comm, &info.rank);
  ask<"PMPI_Comm_size">(comm, &info.size);
  ask<"PMPI_Comm_test_inter">(comm, &inter);
  if (inter != 0) ask<"PMPI_Comm_remote_size">(comm, &info.remote_size);
  return info;
}

CommInfo ask_about_job(Word session) {
  CommInfo info;
  OwnGroup job;
  if (ask<"PMPI_Group_from_session_pset">(session, world_pset, job.out()) != 0) return info;
  ask<"PMPI_Group_rank">(job.get(), &info.rank);
  ask<"PMPI_Group_size">(job.get(), &info.size);
  return info;
}

Handle find_comm(Word value, Object kind) {
  if (value == state->abi.comm_world && kind == Object::communicator) return Handle::world;
  if (value == null_handle(kind)) return Handle::null;
  const Handle handle = state->comms.find(value);
  return handle != Handle::unknown && state->comms[handle].kind == kind ? handle : Handle::unknown;
}

CommInfo& comm_of(const Invocation& call) {
  static CommInfo& nobody = *new CommInfo;
  const Handle comm = call.logged.fixed.comm;
  return raw(comm) >= 0 ? state->comms[comm] : nobody;
}

void read_group(Invocation& call, CallList into) {
  const Word group = call.handle(Role::group);
  if (group == call.abi->group_empty) call.logged.fixed.flags |= call_flag::empty_group;
  if (phase != Phase::recording || comm_of(call).size == 0 || state->groups.find(group) == Handle::unknown) return;
  OwnGroup whole;
  if (call.has(Role::window)) {
    ask<"PMPI_Win_get_group">(call.handle(Role::window), whole.out());
  } else {
    ask<"PMPI_Comm_group">(call.handle(Role::comm), whole.out());
  }
  call.add_list(into, translate(group, whole.get()));
}

// A member from another job has no such rank, so the communicator is then left unexplained.
void read_groups(Invocation& call) {
  CallFields& fixed = call.logged.fixed;
  fixed.comm = Handle::unknown;
  fixed.handle = session_behind(call);
  call.logged.text = read_string_safely(call.pointer<char>(Role::name));
  OwnGroup job;
  if (!state->sessions.empty()) {
    ask<"PMPI_Group_from_session_pset">(state->sessions.front().value, world_pset, job.out());
  } else if (state->has_world_model) {
    ask<"PMPI_Comm_group">(call.abi->comm_world, job.out());
  }
  for (const auto& [role, list] : {std::pair{Role::group, CallList::items}, {Role::remote_group, CallList::results}}) {
    if (!call.has(role)) continue;
    if (call.handle(role) == call.abi->group_empty) {
      fixed.flags |= call_flag::empty_group;
      break;
    }
    if (job.get() == 0 || state->groups.find(call.handle(role)) == Handle::unknown) return;
    const std::vector<std::int64_t> members = translate(call.handle(role), job.get());
    if (std::ranges::count(members, raw(Rank::none)) > 0) return;
    call.add_list(list, members);
  }
  fixed.comm = Handle::world;
}

// MPI 3.1, 6.6.2: the bridge is significant only at the local leader.
void read_bridge(Invocation& call) {
  CallFields& fixed = call.logged.fixed;
  fixed.root = call.abi->rank(call.integer(Role::root));
  if (raw(fixed.root) != comm_of(call).rank) return;
  fixed.handle = find_comm(call.handle(Role::bridge), Object::communicator);
  fixed.send.peer = call.abi->rank(call.integer(Role::dest));
  fixed.send.tag = Abi::send_tag(call.integer(Role::send_tag));
}

void read_made_comm(Invocation& call, Object kind) {
  CallFields& fixed = call.revise();
  const Word made = call.handle_behind(Role::made, kind);
  fixed.made = Handle::null;
  if (made == null_handle(kind)) return;

  // The result of MPI_Comm_idup may not be used yet, not even for a query.
  CommInfo& parent = comm_of(call);
  const bool like_parent = kind != Object::communicator || duplicates(call.binding->function);
  CommInfo info = like_parent ? CommInfo{kind, parent.rank, parent.size, parent.remote_size} : ask_about_comm(made);
  if (call.meaning->action == Action::derive_comm && !like_parent) read_members(call, made, parent);
  if (call.meaning->action == Action::merge_comm) fixed.value = info.rank != parent.rank ? 1 : 0;
  info.session = call.meaning->variant == Variant::from_groups ? fixed.handle : parent.session;
  const Action action = call.meaning->action;
  if (action == Action::derive_comm || (action == Action::group_comm && !info.is_inter())) {
    const std::uint64_t brood = brood_of(call.list(CallList::items), fixed.send.tag);
    info.name = name_of_offspring(parent.name, brood, parent.offspring[brood]++);
  }
  fixed.made = state->comms.add(call.thread->free.comms, made);
  info.origin = {call.logged, call.start};
  state->comms[fixed.made] = std::move(info);
}

}  // namespace mpirewind::recorder
