// The buffer of a nonblocking call that works in place is both read and written by MPI, so no checksum holds for it. It
// is compared across the gaps between the process's calls instead. A peer or a network card may write
// there for MPI, but apart from partial sums only what will be the result. So a change is the program's if the result
// turns out otherwise and nobody can have written a partial sum.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "traces/footprint.hpp"
#include "traces/units.hpp"

namespace mpirewind::recorder {

// Those that run beside this one when it is made, right after MPI_Init, apart from the recorder's own.
class LibraryThreads {
 public:
  LibraryThreads();

  Duration processor_time() const;

 private:
  std::vector<pid_t> threads_;
};

class InPlaceWatch {
 public:
  enum class Change : std::uint8_t { none, unreadable, to_result, by_anyone, by_program };

  InPlaceWatch(Footprint bytes, bool reduces, const LibraryThreads& threads)
      : bytes_(std::move(bytes)), reduces_(reduces), threads_(&threads) {}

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
  const LibraryThreads* threads_;
  bool is_unreadable_ = false;
  bool is_in_first_round_ = true;
  std::uint64_t gaps_ = 0;
  std::size_t size_ = 0;
  Duration began_{};                   // the first gap
  Duration librarys_time_{};           // of the processor, that its threads had used when the open gap began
  Duration looking_{};                 // spent on copies
  std::optional<std::string> before_;  // the open gap
  // The first change that was seen.
  std::string old_;
  std::string new_;
  bool may_be_partial_sum_ = false;
};

}  // namespace mpirewind::recorder
