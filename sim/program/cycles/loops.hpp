// Finds the outermost loops of one thread. A loop is a stretch in which statements come back: it reaches from the
// first time that a statement runs to the last time that it, or any statement in between, runs. That holds whatever
// the body does, so branches, inner loops of varying length and polls do not hide it. The stretch's first statement
// heads each cycle, unless it heads an inner loop too; then a cycle ends where the stretch's last statement runs.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/program/cycles/statements.hpp"
#include "traces/trace.hpp"

namespace mpirewind {

struct Loop {
  ThreadId thread = ThreadId::none;
  std::vector<Position> starts;  // of each cycle, and then the end of the last

  std::size_t cycles() const { return starts.size() - 1; }
  Position begin() const { return starts.front(); }
  Position end() const { return starts.back(); }
  bool holds(EventRef event) const {
    return event.thread == thread && event.position >= begin() && event.position < end();
  }
  // Counted from 0, for a position inside the loop.
  std::size_t cycle_at(Position position) const;
};

// In order. Each has at least two cycles.
std::vector<Loop> find_loops(const Trace& trace, ThreadId thread, Statements& statements);

// Whether the call needs another process, which is how the work of a run is weighed.
bool is_work(const Semantics& meaning);

// Whether the thread's record stops short of its end.
bool is_cut_short(const Trace& trace, ThreadId thread);

}  // namespace mpirewind
