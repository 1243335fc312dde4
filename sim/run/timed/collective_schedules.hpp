// How a library carries out a CollectiveInstance. Both drivers go by this, so they agree on who may leave early.
#pragma once

#include <cstdint>
#include <vector>

#include "models/collectives/schedule.hpp"
#include "models/library.hpp"
#include "models/placement.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// Whether a schedule of messages among its members settles who leaves the collective when. Nobody leaves the others
// early, such as MPI_Finalize and MPI_Comm_accept, unless the library lets all go at once.
bool runs_on_messages(const CollectiveInstance& collective);

// Whether the library lets a process out of such another collective without waiting for anybody.
bool leaves_at_once(const CollectiveInstance& collective, const Library& library);

// It follows from the call of the member that came first, so all members agree on it.
Algorithm algorithm_of(const Machine& machine, CollectiveId collective, const Library& library,
                       const Placement& placement);

// The part of a member that has entered.
Part part_of(const Machine& machine, CollectiveId collective, Member member, Algorithm algorithm);

// The members, in ascending order and not yet dismissed, that finish their schedules if nobody else enters.
std::vector<std::uint32_t> members_free_to_leave(const Machine& machine, CollectiveId collective,
                                                 const Library& library, const Placement& placement);

}  // namespace mpirewind
