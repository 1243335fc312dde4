// What the machine learns that is the same in every run: who belongs to each communicator, and which datatypes fit.
// It only grows, so all copies of a machine share one.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "sim/mpi/operation.hpp"
#include "sim/mpi/signature.hpp"

namespace mpirewind {

class Directory {
 public:
  explicit Directory(const Trace& trace) : trace_(trace) {}

  const Communicator& operator[](CommId comm) const { return comms_[index(comm)]; }

  // The communicator with this key. `describe` fills in its members if it is new.
  template <typename Describe>
  CommId intern(std::uint64_t key, Describe describe) {
    const auto [entry, added] = ids_.try_emplace(key, as<CommId>(comms_.size()));
    if (added) describe(comms_.emplace_back(Communicator{.key = key}));
    return entry->second;
  }
  CommId find(std::uint64_t key) const;

  CommId world_of(JobId job);
  CommId self_of(ProcessId process);
  // A private twin of the job's world, on which its processes meet in MPI_Finalize.
  CommId finalize_comm_of(JobId job);
  static std::uint64_t parents_key(JobId job);

  // `likely` is where to look first.
  std::optional<std::uint32_t> member_of(CommId comm, ProcessId process, std::uint32_t likely);

  TypeFit fit(TypeId sent, TypeId expected, Bytes length);

  // Remembers hashes of arguments that passed a costly check.
  bool is_new(std::uint64_t arguments) const { return !passed_.contains(arguments); }
  void note_passed(std::uint64_t arguments) { passed_.insert(arguments); }

 private:
  CommId whole_job(std::uint64_t key, JobId job);

  const Trace& trace_;
  std::deque<Communicator> comms_;
  std::unordered_map<std::uint64_t, CommId> ids_;
  std::map<CommId, std::unordered_map<ProcessId, std::uint32_t>> members_;
  std::map<std::pair<TypeId, TypeId>, SignatureComparison> fits_;
  std::unordered_set<std::uint64_t> passed_;
};

}  // namespace mpirewind
