// What a persistent request does each time that it is started: a message, a round of a collective (MPI 4.1, section
// 6.13), or a partitioned message, which is sent once all its partitions are ready (section 4.2).
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "sim/mpi/collectives.hpp"
#include "sim/mpi/requests.hpp"

namespace mpirewind::mpi {

class PersistentRequests {
 public:
  explicit PersistentRequests(const Trace& trace) : processes_(trace.processes.size()) {}

  void make_message(const Step& step, Operation message, Requests& requests, const State& state);
  void make_collective(const Step& step, const CollectivePlace& place, Requests& requests);
  // Starts one item of an MPI_Start or MPI_Startall. For `turn`, see Operation.
  void start(const Step& step, std::uint32_t part, std::uint16_t turn, Requests& requests, Matching& matching,
             Collectives& collectives, State& state);
  // Also completes a generalised request.
  void mark_ready(const Step& step, Requests& requests, Matching& matching, State& state);

 private:
  struct Persistent {
    Operation message;
    EventRef made;
    CollectivePlace next;  // of a collective
    std::int64_t partitions = 0;
    // Of those. A thread that overtakes the start marks them for the next round.
    std::int64_t ready = 0;
  };

  static void send_if_ready(Persistent& send, Request& request, Matching& matching, State& state);

  std::vector<HandleTable<Persistent>> processes_;
  std::map<std::tuple<ProcessId, Role, CommId, ProcessId, Tag>, std::int64_t> partitioned_;  // how many were made
};

}  // namespace mpirewind::mpi
