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
  enum class Change : std::uint8_t { none, unreadable, to_result, by_anyone, by_program };

  InPlaceWatch(Footprint bytes, bool reduces) : bytes_(std::move(bytes)), reduces_(reduces) {}

  // As the process leaves a call, with so many such buffers pending. False if it will not look at this gap.
  bool begin_gap(std::size_t pending);
  // As it enters the next.
  void end_gap(bool call_makes_progress);
  // Once the operation is complete.
  Change verdict() const;

 private:
  std::optional<std::string> look();

  Footprint bytes_;
  bool reduces_;
  bool is_unreadable_ = false;
  bool is_in_first_round_ = true;
  std::uint64_t gaps_ = 0;
  std::size_t size_ = 0;
  Duration began_{};                   // the first gap
  Duration others_time_{};             // of the processor, that other threads had used by then
  Duration looking_{};                 // spent on copies
  std::optional<std::string> before_;  // the open gap
  // The first change that was seen.
  std::string old_;
  std::string new_;
  bool may_be_partial_sum_ = false;
};

}  // namespace mpirewind::recorder
