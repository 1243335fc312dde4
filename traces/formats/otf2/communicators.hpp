// An archive defines its communicators for the whole run and need not show who made them when. So each process makes
// all of its own just after MPI_Init, in one order for all, and frees them before MPI_Finalize.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "traces/formats/otf2/archive.hpp"
#include "traces/trace.hpp"

namespace mpirewind::otf2_format {

// A communicator as one process sees it.
struct LocalComm {
  Handle handle = Handle::none;
  Rank rank{};
  std::size_t size = 1;
};

class Communicators {
 public:
  Communicators(const Definitions& definitions, Trace& trace);

  // The MPI_Comm_create_group calls of a process.
  std::vector<Call> creations(ProcessId process) const;
  // Nothing for an intercommunicator, or one that the process is not in.
  std::optional<LocalComm> local_comm(ProcessId process, Ref comm) const;
  // The rank that an event's number stands for, or nothing if it is no member.
  std::optional<Rank> member(Ref comm, std::uint32_t number) const;

 private:
  struct Known {
    Handle fixed = Handle::none;  // world or self
    ListId members = ListId::none;
    std::size_t size = 1;
    bool events_use_world_ranks = false;
  };

  std::map<Ref, Known> known_;
  std::map<std::pair<ProcessId, Ref>, LocalComm> local_comms_;
};

}  // namespace mpirewind::otf2_format
