// The repeating part of a whole run. One thread's main loop leads, and every loop that exchanges messages or shares
// collectives with it, directly or not, is cut into the same number of cycles. So a cycle of the run is one step of
// each worker and as many rounds of the master as there are workers, and includes the jobs that it spawns.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "sim/program/cycles/loops.hpp"

namespace mpirewind {

// Consecutive cycles, counted from 0.
struct Window {
  std::size_t first = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - first; }
  bool holds(std::size_t cycle) const { return cycle >= first && cycle < end; }
  friend bool operator==(const Window&, const Window&) = default;
};

struct Cycles {
  std::vector<Loop> strands;          // the leader first. A strand's cycle may be empty
  std::map<JobId, std::size_t> jobs;  // those that belong to one cycle, with that cycle
  Window steady;                      // the late cycles that further ones would repeat

  std::size_t count() const { return strands.front().cycles(); }
};

// Tells in which cycle a call lies. The trace and the cycles must outlive it.
class CycleIndex {
 public:
  CycleIndex(const Trace& trace, const Cycles& cycles);

  // Counted from 0. Nothing for a call before or after the cycles.
  std::optional<std::size_t> cycle_of(EventRef event) const;

 private:
  const Trace* trace_;
  const Cycles* cycles_;
  std::multimap<ThreadId, const Loop*> strands_;
};

// The ways to read the run as cycles, likeliest first; none if nothing repeats.
std::vector<Cycles> find_cycles(const Trace& trace);

}  // namespace mpirewind
