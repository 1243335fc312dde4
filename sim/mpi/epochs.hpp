// General active target synchronisation (MPI 3.1, section 11.5.2). A post and a complete are empty messages on the
// window, which a start and a wait receive, as in the standard's own sketch of an implementation.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "sim/mpi/matching.hpp"
#include "sim/mpi/rules.hpp"

namespace mpirewind::mpi {

// A library may open an epoch only when an access needs it. So if the thread's record ends in a call on this window
// that needs one, or in a wait for such a call, this is the target whose lock or post it may still be waiting for.
std::optional<Rank> pending_target(ThreadId thread, CommId window, const State& state);

class Epochs final : public Rules {
 public:
  // Enters a post, start, complete or wait.
  void synchronise(const Step& step, const Membership& window, Matching& matching, State& state,
                   Environment& environment);

  // The receives for the completes that this process's MPI_Win_wait needs.
  std::span<const OperationId> exposure(ProcessId process, CommId window) const;
  // The receives for the posts that the thread's pending_target() has yet to make.
  std::vector<Operation> missing_posts(ThreadId thread, const Matching& matching, const State& state) const;
  std::size_t count_open(ProcessId process) const;

 private:
  struct Epoch {
    ListId access = ListId::none;  // the group of its start
    std::vector<OperationId> exposure;
  };

  std::map<std::pair<ProcessId, CommId>, Epoch> epochs_;
};

}  // namespace mpirewind::mpi
