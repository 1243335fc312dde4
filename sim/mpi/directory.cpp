#include "sim/mpi/directory.hpp"

#include <algorithm>

#include "sim/program/hash.hpp"

namespace mpirewind {
namespace {

enum class Predefined : std::uint8_t { world, self, finalize, parents };

// Up to this many members, a scan beats an index.
constexpr std::size_t scanned_members_max = 64;

}  // namespace

CommId Directory::find(std::uint64_t key) const {
  const auto found = ids_.find(key);
  return found == ids_.end() ? CommId::none : found->second;
}

CommId Directory::whole_job(std::uint64_t key, JobId job) {
  return intern(key, [&](Communicator& comm) {
    comm.split = trace_[job].size;
    for (std::uint32_t rank = 0; rank < comm.split; ++rank) {
      comm.members.push_back(as<ProcessId>(raw(trace_[job].first) + rank));
    }
  });
}

CommId Directory::world_of(JobId job) { return whole_job(hash_of(Predefined::world, job), job); }
CommId Directory::finalize_comm_of(JobId job) { return whole_job(hash_of(Predefined::finalize, job), job); }
std::uint64_t Directory::parents_key(JobId job) { return hash_of(Predefined::parents, job); }

CommId Directory::self_of(ProcessId process) {
  return intern(hash_of(Predefined::self, process), [&](Communicator& comm) {
    comm.members = {process};
    comm.split = 1;
  });
}

std::optional<std::uint32_t> Directory::member_of(CommId comm, ProcessId process, std::uint32_t likely) {
  const std::vector<ProcessId>& members = comms_[index(comm)].members;
  if (likely < members.size() && members[likely] == process) return likely;
  if (members.size() <= scanned_members_max) {
    const auto found = std::find(members.begin(), members.end(), process);
    return found == members.end() ? std::nullopt : std::optional<std::uint32_t>(found - members.begin());
  }
  auto& places = members_[comm];
  if (places.empty()) {
    for (std::uint32_t member = 0; member < members.size(); ++member) places.emplace(members[member], member);
  }
  const auto found = places.find(process);
  return found == places.end() ? std::nullopt : std::optional(found->second);
}

TypeFit Directory::fit(TypeId sent, TypeId expected, Bytes length) {
  const auto [entry, added] = fits_.try_emplace({sent, expected});
  if (added) entry->second = compare_signatures(trace_.types[sent], trace_.types[expected], Bytes::unlimited());
  if (entry->second.fit == TypeFit::exact || entry->second.offset < length) return entry->second.fit;
  return compare_signatures(trace_.types[sent], trace_.types[expected], length).fit;
}

}  // namespace mpirewind
