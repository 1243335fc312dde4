// Sorts logs into MPI_COMM_WORLDs and puts them on one clock, from what their launchers told them.
#pragma once

#include <vector>

#include "traces/log/log.hpp"

namespace mpirewind {

struct LoggedProcess {
  LogHead log;
  std::uint32_t rank = 0;
  Duration origin{};  // when it entered MPI_Init, on the recording's clock

  Duration time_of(Ticks moment) const { return origin + log.elapsed(moment); }
};

struct World {
  std::uint32_t size = 0;
  std::vector<LoggedProcess> members;  // in order of rank; at least one

  const LogIdentity& identity() const { return members.front().log.identity; }
  bool is_spawned() const;
  Duration start() const;
};

struct Worlds {
  std::vector<World> list;  // in order of starting
  Duration wall_origin{};   // the time of day at which the recording's clock starts
  std::size_t runs = 0;     // more than one if the folder holds jobs that have nothing to do with each other
};

Worlds sort_into_worlds(std::vector<LogHead> logs);

// Whether the world that the child was told of is this parent's.
bool names_parent(const LogIdentity& child, const LogIdentity& parent);

}  // namespace mpirewind
