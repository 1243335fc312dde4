// A TimeProfile by the lines of the user's source. It stands without its trace, so that two reports can be compared.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "replay/diagnosis/time_profile.hpp"

namespace mpirewind {

// The process with the largest part of some time.
struct TimeShare {
  Duration all{};
  std::string most_by;  // as Trace::name_of() gives it; empty if there is no time
  Duration most{};

  friend bool operator==(const TimeShare&, const TimeShare&) = default;
};

struct TimeRow {
  std::string call;   // an MPI function, or the function of a library that makes the calls
  std::string place;  // such as "heat.c:69"; empty if unknown
  std::uint64_t calls = 0;
  Bytes bytes;
  Duration inside{};
  TimeShare waited_for;
  TimeShare path_before;
  TimeShare path_inside;
};

// The longest `inside` first.
using TimeTable = std::vector<TimeRow>;

TimeTable time_table_of(const Trace& trace, const TimeProfile& profile);

// A site's part of the critical path in two runs.
struct TimeChange {
  std::string call;
  std::string place;
  Duration from{};
  Duration to{};
};

// The largest first. They add up to the difference between the two runs' times.
std::vector<TimeChange> changes_between(const TimeTable& from, const TimeTable& to);

}  // namespace mpirewind
