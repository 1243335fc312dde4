#pragma once

#include <string>
#include <vector>

#include "sim/mpi/machine.hpp"

namespace mpirewind {

// A line for each choice, such as "rank 0's MPI_Recv at race.c:18 takes rank 2 instead of rank 1".
std::vector<std::string> tell_story(const Machine& machine, const std::vector<Choice>& choices);

// "rank 0's MPI_Recv at race.c:18", and which time it is there if that is not the first.
std::string tell_call(const Program& program, EventRef event);

}  // namespace mpirewind
