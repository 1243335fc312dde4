// What the recorder measured of a process's memory and descriptors, by the cycles of the main loop.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "sim/program/program.hpp"
#include "traces/usage.hpp"

namespace mpirewind {

struct UsageSample {
  EventRef event;
  std::uint64_t cycle = 0;  // counted from 1
  std::int64_t amount = 0;
};

// Those that lie in a cycle, in order.
std::vector<UsageSample> samples_of(const Program& program, ProcessId process, Usage item);
// One for each cycle, from the statement that has the most, so that all are from the same point of their cycles.
std::vector<UsageSample> of_one_statement(const Program& program, std::span<const UsageSample> samples);
double rate_between(const UsageSample& earlier, const UsageSample& later);

// What a rise that lasts may add in each cycle, if it comes again right after the recording and so on. It has
// stopped if it came several times, and not in the later half. There is one sample for each cycle at most.
double highest_lasting_rate(std::span<const UsageSample> samples);

struct SteadyRise {
  UsageSample first;  // after the warm-up
  UsageSample last;
  double rate = 0;  // in each cycle
  double slowest = 0;
  double fastest = 0;
  double speed_up = 0;      // what the rate gains in each cycle, if it rose throughout
  std::uint64_t pause = 0;  // the most cycles between two jumps
};

// Only what lasts counts, which at any time is the least that is held from then on. The first fifth of the cycles is
// the warm-up. The rest is cut in four, and each part must rise at half the rate of the whole and of the first, at
// least; an allocator that settles down does not.
std::optional<SteadyRise> steady_rise(std::span<const UsageSample> samples, std::uint64_t cycles);

// The same for an amount that rises by at least `least` now and then: three times or more, at about even distances and
// by about as much, from the first half of the run up to the end.
std::optional<SteadyRise> rise_in_jumps(std::span<const UsageSample> samples, std::uint64_t cycles, std::int64_t least);

// The two calls, less than a cycle apart, between which it rose the most.
std::optional<std::pair<EventRef, EventRef>> where_it_rises(const Program& program,
                                                            std::span<const UsageSample> samples);

}  // namespace mpirewind
