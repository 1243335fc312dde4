// The buffer of a nonblocking call that works in place is both read and written by MPI, so no checksum holds for it. It
// is compared across the gaps between the process's calls instead. A peer or a network card may write
// there for MPI, but apart from partial sums only what will be the result. So a change is the program's if the result
// turns out otherwise and nobody can have written a partial sum.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "traces/buffer_conflicts.hpp"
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
  struct Gap {
    std::uint32_t after_site = 0;
    std::size_t pending = 0;  // buffers like this one
    bool beside_mpi = false;  // another thread of the program is in a call
  };

  InPlaceWatch(Footprint bytes, bool reduces, const LibraryThreads& threads)
      : bytes_(std::move(bytes)), reduces_(reduces), threads_(&threads) {}

  // As a thread leaves a call. False if it will not look at this gap.
  bool begin_gap(const Gap& gap);
  // As one enters the next.
  void end_gap(bool call_makes_progress);
  // Once the operation is complete. Nothing if it was watched throughout and has not changed.
  std::optional<LoggedConflict::Kind> verdict();

 private:
  std::optional<std::string> look();
  std::optional<LoggedConflict::Kind> judge_change() const;

  Footprint bytes_;
  bool reduces_;
  const LibraryThreads* threads_;
  bool is_in_first_round_ = true;
  std::optional<LoggedConflict::Kind> doubt_;
  std::map<std::uint32_t, std::uint64_t> gaps_;  // so far, by the site that they follow
  std::size_t size_ = 0;
  Duration began_{};    // the first gap
  Duration looking_{};  // spent on copies
  // The open gap.
  std::optional<std::string> before_;
  bool is_beside_mpi_ = false;
  Duration librarys_time_{};  // of the processor, that its threads had used
  // The first change that was seen.
  std::string old_;
  std::string new_;
  bool may_be_partial_sum_ = false;
};

}  // namespace mpirewind::recorder
