// The buffer of a nonblocking call that works in place is both read and written by MPI, so no checksum holds for it. It
// is compared across the gaps between the process's calls instead. Another thread, a peer or a network card may write
// there for MPI, but apart from partial sums only what will be the result. So a change is the program's if the result
// turns out otherwise and nobody can have written a partial sum.
#pragma once

#include <optional>
#include <string>

#include "traces/footprint.hpp"
#include "traces/units.hpp"

namespace mpirewind::recorder {

class InPlaceWatch {
 public:
  enum class Change : std::uint8_t { none, by_program, by_anyone };

  InPlaceWatch(Footprint bytes, bool reduces) : bytes_(std::move(bytes)), reduces_(reduces) {}

  // As the process leaves a call.
  void begin_gap();
  // As it enters the next.
  void end_gap();
  // Once the operation is complete.
  Change verdict() const;

 private:
  Footprint bytes_;
  bool reduces_;
  std::uint64_t gaps_ = 0;
  std::optional<std::string> before_;  // the open gap
  Duration began_{};                   // the first gap
  Duration others_time_{};             // of the processor, that other threads had used by then
  // The first change that was seen.
  std::string old_;
  std::string new_;
  bool may_be_partial_sum_ = false;
};

}  // namespace mpirewind::recorder
