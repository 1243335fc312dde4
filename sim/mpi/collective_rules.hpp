// What MPI demands of the members of one collective call (MPI 3.1, chapter 5): on what they must agree, and whose data
// each needs before any library could let it leave.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_set>
#include <vector>

#include "sim/mpi/operation.hpp"
#include "sim/program/program.hpp"

namespace mpirewind {
namespace mpi {
struct State;
}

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

// Compares a member that has just entered with the others, notes what does not fit, and marks a mismatch as broken.
// `fitting` holds hashes of arguments whose blocks were all found to fit.
void check_agreement(CollectiveId id, CollectiveInstance& collective, const Contribution& one,
                     std::unordered_set<std::uint64_t>& fitting, mpi::State& state);

// About a group, `member` lists `other`, which passes another group. About edges, `member` is the source.
struct MemberDisagreement {
  Disagreement about = Disagreement::root;
  std::uint32_t member = 0;
  std::uint32_t other = 0;
};

// What shows only when all members are there, and no two of them are at odds.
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

// Whether all those have entered whose data this member needs (MPI 3.1, section 5.1).
bool has_its_data(const Program& program, const Communicator& comm, const CollectiveInstance& collective,
                  std::uint32_t member);

}  // namespace mpirewind
