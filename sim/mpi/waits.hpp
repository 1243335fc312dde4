// Who waits for whom in a machine that has stopped: the operations that a thread lacks, and the processes that could
// complete each. A loop of polls waits for any of the things that it polls.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Why the real program might stop waiting where the machine's thread does not. A later one outweighs an earlier one.
enum class Caveat : std::uint8_t {
  none,
  poll,        // a poll succeeded when recorded, and it is only presumed to wait for the same if that fails
  cancel,      // its cancel could succeed instead, which it does not look at
  wildcard,    // the format does not show whether it would take another message or request
  blind_call,  // it comes after a call whose effect the model does not know
  unknown,     // there is reason to think that it does stop, or the model cannot tell what it waits for
};

// What a thread waits for: any one of several sets of operations, each of which must complete whole.
struct ThreadWait {
  std::vector<std::vector<Operation>> alternatives;
  Caveat caveat = Caveat::none;

  void add(Caveat more) { caveat = std::max(caveat, more); }
  // Whether it lacks nothing, so that its call could return now.
  bool could_end() const {
    return alternatives.empty() || std::ranges::any_of(alternatives, &std::vector<Operation>::empty);
  }
};

// For a blocked thread, one of a job that is yet to be spawned, or one whose recording ends in a loop of failed polls.
ThreadWait wait_of(const Machine& machine, ThreadId thread);

bool awaits_lock(const Machine& machine, ThreadId thread);

// The processes whose calls could complete an operation. It refers into the machine, and so costs the same for any
// number of them.
struct Partners {
  enum class Need : std::uint8_t {
    peer,      // that one process
    all,       // of a collective's members that have yet to enter
    any,       // of the senders that a wildcard accepts
    outsider,  // one that no call names, such as the client of an accept
  };

  Need need = Need::outsider;
  ProcessId peer = ProcessId::none;
  ProcessId owner = ProcessId::none;
  std::span<const ProcessId> group;                // for all and any
  const CollectiveInstance* collective = nullptr;  // for all

  // The first so many. A wildcard's own process is left out.
  std::vector<ProcessId> list(std::size_t limit = SIZE_MAX) const;
};

Partners partners_of(const Machine& machine, const Operation& operation);

// The processes that a library may need to move the data of an operation, even once MPI's rules let it complete: its
// peer, or all members of its collective. It may refer into `operation`.
std::span<const ProcessId> parties_to(const Machine& machine, const Operation& operation);

// What a process has started or made and not yet finished with, counted.
struct OpenObjects {
  std::size_t messages = 0;  // that wait for it to receive them
  std::size_t requests = 0;
  std::size_t locks = 0;
  std::size_t epochs = 0;  // of post or start
  std::size_t windows = 0;
  std::size_t files = 0;
};

OpenObjects open_objects(const Machine& machine, ProcessId process);

}  // namespace mpirewind
