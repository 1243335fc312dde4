// Findings about calls that do not fit each other, whether or not anybody hangs because of it.
#pragma once

#include <optional>
#include <vector>

#include "replay/finding.hpp"
#include "sim/mpi/machine.hpp"

namespace mpirewind {

// A truncation or a type mismatch. Nothing if it rests on a guess.
std::optional<Finding> describe_violation(const Machine& machine, const Violation& violation);

// The messages that wait at processes which have reached MPI_Finalize, although their senders went on.
std::vector<Finding> describe_unreceived(const Machine& machine);

// Broken collectives, and those that some members never joined although the others went on.
std::vector<Finding> describe_collective_mismatches(const Machine& machine);

// Collectives that ran although their members differ in an argument that they must pass alike.
std::vector<Finding> describe_differing_arguments(const Machine& machine);

}  // namespace mpirewind
