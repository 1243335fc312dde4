// A loop is a stretch of a thread in which statements come back: it reaches from the first time that a statement runs
// to the last time that it, or any statement in between, runs. That holds whatever the body does, so branches, inner
// loops of varying length and polls do not hide it. The stretch's first statement heads each cycle, unless it heads an
// inner loop too; then a cycle ends where the stretch's last statement runs.
//
// Loops nest: the same rule, applied to one cycle, gives the loops inside it.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "sim/program/loops/statements.hpp"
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

class Loop {
 public:
  // `starts` has that of each cycle, and then the end of the last.
  Loop(ThreadId thread, std::vector<Position> starts) : thread_(thread), starts_(std::move(starts)) {}

  // A recorded loop with another count, as it lies in a thread where it begins at `begin`.
  Loop repeated(const Repetition& repetition, EventRef begin) const;

  ThreadId thread() const { return thread_; }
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
};

// The outermost loops from `begin` up to position `end`, in order. Each has at least two cycles.
std::vector<Loop> find_loops(const Trace& trace, Statements& statements, EventRef begin, Position end);

// Whether the call needs another process, which is how the work of a run is weighed.
bool is_work(const Semantics& meaning);

}  // namespace mpirewind
