// What MPI demands of the members of one collective call (MPI 3.1, chapter 5): on what they must agree, and whose data
// each needs before any library could let it leave.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/mpi/operation.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {

enum class Disagreement : std::uint8_t {
  operation,
  root,
  reduction,
  size,
  in_place,
  assertions,  // of a fence
  agreed,      // see Call::agreed
  group,       // of MPI_Comm_create
  edges,       // of MPI_Dist_graph_create_adjacent
};

// One member's call, with its index among the communicator's members.
struct Contribution {
  std::uint32_t member = 0;
  const Call& call;
};

// Whether the members of such a collective go on only once they have met another group.
constexpr bool needs_other_side(Action action) {
  return action == Action::bridge_comms || action == Action::spawn || action == Action::accept ||
         action == Action::connect || action == Action::join;
}

// The member that a call names as root, if it names one.
std::optional<std::uint32_t> root_of(const Communicator& comm, const Contribution& one);

// Whether every member sends and receives blocks of one size, so that comparing with any one member is enough.
bool is_uniform(const Communicator& comm, const Call& call);

// The half of a uniform call that gives its block.
const Side& block_of(const Call& call);

// The first thing on which two members disagree. Sizes are compared only if the call is uniform.
std::optional<Disagreement> disagreement(const Program& program, const Communicator& comm, const Contribution& one,
                                         const Contribution& other);

// Whether a member's call, beside the first one's, leaves something for disagreement_among_all() to find.
bool needs_all_members_compared(const Communicator& comm, const Call& first, const Call& call);

// About a group, `member` lists `other`, which passes another group. About edges, `member` is the source.
struct MemberDisagreement {
  Disagreement about = Disagreement::root;
  std::uint32_t member = 0;
  std::uint32_t other = 0;
};

// What shows only when all members are there, of which disagreement() found no two at odds.
std::optional<MemberDisagreement> disagreement_among_all(const Program& program, const Communicator& comm,
                                                         const CollectiveInstance& collective);

// The part of a call that all members of its group must pass alike, as a number; none if it was not recorded.
std::optional<std::int64_t> common_argument(const Call& call, Disagreement about);

// One block that a member expects.
struct Inflow {
  std::uint32_t from = 0;  // a member
  std::size_t slot = 0;    // in the receiver's counts and types
};

std::vector<Inflow> inflows(const Program& program, const Communicator& comm, const Contribution& receiver);

// The place, in the sender's counts and types, of its block for `receiver`; none if that is not one place.
std::optional<std::size_t> outflow_slot(const Program& program, const Communicator& comm, const Contribution& sender,
                                        std::uint32_t receiver);

// Whether the sender of a neighbourhood collective leaves out a member that lists it as a source.
bool omits_neighbour(const Program& program, const Communicator& comm, const Contribution& sender,
                     std::uint32_t receiver);

// Whether all those have entered whose data this member needs (MPI 3.1, section 5.1).
bool has_its_data(const Program& program, const Communicator& comm, const CollectiveInstance& collective,
                  std::uint32_t member);

}  // namespace mpirewind
