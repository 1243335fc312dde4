// Where the time of one run goes, by call site.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

using TimeByProcess = std::map<ProcessId, Duration>;

struct SiteTime {
  SiteId site = SiteId::none;
  Function function{};
  std::uint64_t calls = 0;
  Bytes bytes;
  Duration inside{};         // summed over all threads
  TimeByProcess waited_for;  // the part of that before the last partner came, by who that was
  // Its parts of the critical path, by who spent them.
  TimeByProcess path_before;
  TimeByProcess path_inside;
};

// The critical path leads back from the end of the run along each thread, and over to the partner wherever a call had
// to wait for one. Its parts add up to the run's time.
struct TimeProfile {
  std::vector<SiteTime> sites;
};

}  // namespace mpirewind
