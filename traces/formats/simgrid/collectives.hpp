#pragma once

#include <optional>

#include "traces/formats/simgrid/arguments.hpp"

namespace mpirewind::simgrid_format {

struct Collective {
  Call call;
  Duration work{};  // the cost of a reduction, which follows the call
};

// Gives nothing if the action's lists are too short for `ranks`, as they are on a smaller communicator.
std::optional<Collective> read_collective(const Arguments& arguments, Rank rank, std::size_t ranks, Amounts& amounts);

}  // namespace mpirewind::simgrid_format
