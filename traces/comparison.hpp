// Where two runs of one program part. Each thread is compared with its namesake, call by call. Times, failed polls and
// the numbers of requests are left out, since they differ between any two runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "traces/trace.hpp"

namespace mpirewind {

// From the most telling to the least: the last three are mostly what others' differences lead to.
enum class Contrast : std::uint8_t {
  function,
  place,
  arguments,
  result,
  ending,      // the same calls, and then another fate
  length,      // one run makes no more calls
  unfinished,  // the call returned in one run only
};

struct Difference {
  Contrast contrast = Contrast::function;
  std::uint64_t calls_before = 0;
  // The position is the thread's length if it made no more calls, and the thread is none if a run lacks it.
  EventRef good;
  EventRef bad;
};

// Processes whose first difference is of one kind, at the same lines.
struct Parting {
  std::vector<ProcessId> processes;  // in the bad run
  ProcessId example{};               // the one of them that parts soonest
  Difference first;
  // If `first` is in the data only, where the example goes on to make other calls.
  std::optional<Difference> path;
  bool in_gaps = false;  // each of them differs only in what one of the traces does not hold
};

struct Comparison {
  std::vector<Parting> partings;  // likely causes first
  std::vector<ProcessId> alike;   // in the bad run
  std::vector<ProcessId> only_in_good;
  std::vector<ProcessId> only_in_bad;

  bool same() const { return partings.empty() && only_in_good.empty() && only_in_bad.empty(); }
  bool differs_only_in_gaps() const {
    return std::ranges::all_of(partings, &Parting::in_gaps) && only_in_good.empty() && only_in_bad.empty();
  }
};

Comparison compare_runs(const Trace& good, const Trace& bad);

}  // namespace mpirewind
