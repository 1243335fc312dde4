// Figures that a report shows as the analyses give them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/diagnosis/kinds.hpp"

namespace mpirewind {

// The size of message from which a library keeps failing on one transport.
struct Threshold {
  std::string library;    // its title
  std::string transport;  // such as "shared memory"
  Bytes size;
  bool recorded_here = false;
};

// Sizes at which a library fails although some larger ones pass.
struct Island {
  std::string library;
  std::string transport;
  Bytes first;
  Bytes last;
};

struct InjectedFault {
  std::string spec;
  std::optional<Duration> fired;  // when it set in; nothing if it never changed anything
};

struct ReplaySummary {
  Duration simulated{};
  std::string digest;
  std::string library;
  std::string fabric;
  std::optional<Duration> recorded;  // the real run's time from MPI_Init to MPI_Finalize, if the trace shows it
  std::vector<InjectedFault> faults;
  std::optional<Course> course;     // if there are faults
  std::optional<Duration> late_by;  // against the same run without them, if both finish
};

}  // namespace mpirewind
