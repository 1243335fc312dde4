// A stretch of one thread, cut into cycles.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// Consecutive cycles, counted from 0.
struct CycleRange {
  std::size_t first = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - first; }
  bool holds(std::size_t cycle) const { return cycle >= first && cycle < end; }
  friend bool operator==(const CycleRange&, const CycleRange&) = default;
};

// How recorded cycles give another number of cycles: those of `period` run round after round until they have made
// `cycles`, which may be none. Round 0 is the recorded one.
struct Repetition {
  CycleRange period;
  std::uint64_t cycles = 0;

  std::int64_t added() const { return static_cast<std::int64_t>(cycles - period.size()); }
  std::uint64_t rounds() const { return period.size() == 0 ? 0 : cycles / period.size(); }
  // Of a cycle of the new count, counted from 0.
  std::uint64_t round_of(std::uint64_t cycle) const {
    return cycle < period.first ? 0 : (cycle - period.first) / period.size();
  }
  // How often a recorded cycle runs.
  std::uint64_t rounds_of(std::size_t cycle) const {
    return period.holds(cycle) ? (cycles + period.end - 1 - cycle) / period.size() : 1;
  }
  // How far the loop's counter is then from its recorded value.
  std::int64_t shift_of(std::size_t cycle, std::uint64_t round) const {
    return cycle < period.end ? static_cast<std::int64_t>(round * period.size()) : added();
  }
  friend bool operator==(const Repetition&, const Repetition&) = default;
};

// How the passes of the loop that the user would call the step may compare with the cycles that its calls show.
struct PassCount {
  bool may_be_more = false;   // a pass may leave no mark
  bool may_be_fewer = false;  // a cycle may be a round of an inner loop, or of a library's

  bool is_known() const { return !may_be_more && !may_be_fewer; }
};

// Where a loop is written.
struct LoopSource {
  std::string file;         // empty if unknown
  std::uint32_t line = 0;   // of the loop's keyword, or else of its first call
  std::uint32_t depth = 0;  // how many frames lie outside the loop's own
  bool in_users_code = true;
  bool is_fixed = false;   // the source gives its count
  bool chosen = false;     // by --cycle-at
  bool has_rival = false;  // another loop may be the steps, and this one go through levels or fields
  PassCount passes;
};

class Loop {
 public:
  // `starts` has that of each cycle, and then the end of the last.
  Loop(ThreadId thread, std::vector<Position> starts, LoopSource source = {})
      : thread_(thread), starts_(std::move(starts)), source_(std::move(source)) {}

  // A recorded loop with another count, as it lies in a thread where it begins at `begin`.
  Loop repeated(const Repetition& repetition, EventRef begin) const;

  ThreadId thread() const { return thread_; }
  const LoopSource& source() const { return source_; }
  void note_rival() { source_.has_rival = true; }
  std::size_t cycles() const { return starts_.size() - 1 + static_cast<std::size_t>(repetition_.added()); }
  // Of a cycle, counted from 0. That of cycles() is the end.
  Position start(std::size_t cycle) const {
    return repetition_.added() == 0 ? starts_[cycle] : start_of_repeated(cycle);
  }
  Position begin() const { return starts_.front(); }
  Position end() const { return start(cycles()); }
  bool holds(EventRef event) const {
    return event.thread == thread_ && event.position >= begin() && event.position < end();
  }
  // The loop's counter, from 0, at a position inside it.
  std::size_t cycle_at(Position position) const;

 private:
  Position start_of_repeated(std::size_t cycle) const;

  ThreadId thread_;
  std::vector<Position> starts_;  // as recorded
  Repetition repetition_;
  LoopSource source_;
};

// Whether the call needs another process, which is how the work of a run is weighed.
bool is_work(const Semantics& meaning);

}  // namespace mpirewind
