#include "traces/formats/otf2/communicators.hpp"

#include <algorithm>
#include <set>

#include "traces/limits.hpp"

namespace mpirewind::otf2_format {
namespace {

bool is_whole_job(const std::vector<std::uint64_t>& ranks, std::size_t job_size) {
  return ranks.size() == job_size && std::ranges::is_sorted(ranks);
}

bool are_distinct_ranks(const std::vector<std::uint64_t>& ranks, std::size_t job_size) {
  const std::set<std::uint64_t> distinct(ranks.begin(), ranks.end());
  return !ranks.empty() && distinct.size() == ranks.size() && *distinct.rbegin() < job_size;
}

}  // namespace

Communicators::Communicators(const Definitions& definitions, Trace& trace) {
  const std::size_t job_size = trace.processes.size();
  const auto is_named_world = [&](const auto& comm) { return definitions.text(comm.second.name) == "MPI_COMM_WORLD"; };
  const bool names_world = std::ranges::any_of(definitions.comms, is_named_world);
  bool has_world = false;
  std::vector<std::int32_t> next_handle(job_size, raw(Handle::self) + 1);
  for (const auto& comm : definitions.comms) {
    const auto group = definitions.groups.find(comm.second.group);
    if (group == definitions.groups.end()) continue;
    const auto& [ranks, is_self, events_use_world_ranks] = group->second;
    if (is_self) known_[comm.first] = {Handle::self};
    if (is_self || !are_distinct_ranks(ranks, job_size)) continue;
    if (!has_world && is_whole_job(ranks, job_size) && (!names_world || is_named_world(comm))) {
      has_world = true;
      known_[comm.first] = {.fixed = Handle::world, .size = job_size};
      continue;
    }
    trace_limits::list_length.check(local_comms_.size() + ranks.size());
    known_[comm.first] = {Handle::none, trace.lists.intern({ranks.begin(), ranks.end()}), ranks.size(),
                          events_use_world_ranks};
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      local_comms_[{as<ProcessId>(ranks[rank]), comm.first}] = {as<Handle>(next_handle[ranks[rank]]++), as<Rank>(rank),
                                                                ranks.size()};
    }
  }
}

std::vector<Call> Communicators::creations(ProcessId process) const {
  std::vector<Call> calls;
  for (auto own = local_comms_.lower_bound({process, 0}); own != local_comms_.end() && own->first.first == process;
       ++own) {
    calls.push_back({.function = Function::Comm_create_group,
                     .comm = Handle::world,
                     .made = own->second.handle,
                     .items = known_.at(own->first.second).members,
                     .send = {.tag = Tag{0}}});
  }
  return calls;
}

std::optional<LocalComm> Communicators::local_comm(ProcessId process, Ref comm) const {
  const auto known = known_.find(comm);
  if (known == known_.end()) return std::nullopt;
  if (known->second.fixed == Handle::self) return LocalComm{Handle::self};
  if (known->second.fixed == Handle::world) return LocalComm{Handle::world, as<Rank>(raw(process)), known->second.size};
  const auto found = local_comms_.find({process, comm});
  return found == local_comms_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Rank> Communicators::member(Ref comm, std::uint32_t number) const {
  const Known& known = known_.at(comm);
  if (!known.events_use_world_ranks) return number < known.size ? std::optional(as<Rank>(number)) : std::nullopt;
  const auto other = local_comm(as<ProcessId>(number), comm);
  return other ? std::optional(other->rank) : std::nullopt;
}

}  // namespace mpirewind::otf2_format
