// The messages with which one member carries out its part in a collective call.
#pragma once

#include <vector>

#include "models/collectives/rules.hpp"
#include "models/collectives/steps.hpp"

namespace mpirewind {

// What goes to or comes from each member, or each neighbour.
struct Blocks {
  Bytes each;
  std::vector<Bytes> listed;  // in place of `each`, in a v or w form

  Bytes operator[](std::size_t position) const { return position < listed.size() ? listed[position] : each; }

  // `count` blocks from `first` on, going round after the last.
  Bytes sum(std::size_t first, std::size_t count) const;
};

// One member's view of the call.
struct Part {
  Collective collective = Collective::barrier;
  Algorithm algorithm = Algorithm::none;  // not looked at on an intercommunicator
  Member member = 0;
  std::uint32_t members = 1;
  std::uint32_t split = 1;  // the size of the first group; `members` on an intracommunicator
  Member root = 0;          // nobody for the members that stand by in an intercommunicator's root group
  Blocks sent;
  Blocks received;
  std::vector<Member> destinations;  // of a neighbourhood collective; nobody for MPI_PROC_NULL
  std::vector<Member> sources;
};

Steps schedule_of(Part part);

}  // namespace mpirewind
