// Finds the loops that wait for a value in a window. MPI has no call for that, so a program reads, flushes or locks
// again and again, and each of these calls succeeds. They count as failed polls once the thread has for a while made no
// other call, and has only repeated itself: the same calls in the same order, reading the same few bytes, and finding
// them unchanged. A digest of those bytes is compared, and is never logged.
#pragma once

#include <optional>
#include <vector>

#include "traces/recorder/invocation.hpp"
#include "traces/recorder/word_map.hpp"
#include "traces/recorder/work_meter.hpp"

namespace mpirewind::recorder {

class WindowPolls {
 public:
  // Whether the thread's latest calls could be such a loop.
  bool is_open() const { return open_; }

  // Before a call on a window. Sets Invocation::repeats_itself.
  void enter(Invocation& call);
  // For an MPI_Win_sync that repeats an earlier one, and so is logged as a failed poll or not at all.
  bool counts_sync(Invocation& call);
  // After a call that repeats itself has returned.
  bool found_nothing(const Invocation& call);
  // The thread has done something else.
  void close(ThreadState& thread);

  // Whether the log shows a lock as failed that the thread holds.
  bool hides_lock() const;

 private:
  // A lock that is held, or a read that is not complete.
  struct Operation {
    std::uint32_t entry = 0;  // in the dictionary
    Handle window = Handle::none;
    Rank target = Rank::none;
    bool is_lock = false;
    bool failed = false;  // as far as the log says
    std::uint64_t key = 0;
    std::string_view result;
    std::string_view compared;  // of MPI_Compare_and_swap
  };

  void open(Ticks now);
  void restart(ThreadState& thread, Ticks now);
  bool reads_elsewhere(const Invocation& read, std::uint64_t arguments);
  std::optional<std::int32_t> digest_of(std::string_view bytes);
  bool has_news(const Operation& read);
  bool completes_with_news(const Invocation& call);
  void note_work(ThreadState& thread, Ticks now);

  bool open_ = false;
  std::uint64_t serial_ = 0;     // of this loop
  std::uint64_t last_call_ = 0;  // a digest of its arguments
  std::uint64_t key_ = 0;        // of the call in progress: it, the call before, and the loop
  WordMap seen_;                 // by key: the digest of what was read, if that has been looked at
  WordMap places_;               // by call site: a digest of where it read last
  Ticks last_news_ = 0;
  std::uint64_t repeats_ = 0;  // calls since then
  std::vector<Operation> operations_;
  Word readable_page_ = UINTPTR_MAX;
  Ticks work_noted_ = 0;
  Effort effort_noted_;
};

}  // namespace mpirewind::recorder
