#include "traces/recorder/clock.hpp"

#include "traces/recorder/system.hpp"

namespace mpirewind::recorder {

Clock::Clock()
    : counts_cycles_(read_small_file("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc\n") {
  Pulse first;
  stamp(first);
  origin_ = first.ticks;
  steady_origin_ = Duration(first.steady_ns);
}

// The best of three, since the thread may lose its processor between the readings.
void Clock::stamp(Pulse& pulse) const {
  Ticks narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Ticks before = now();
    const Duration steady = read_clock(CLOCK_MONOTONIC);
    const Ticks after = now();
    if (after - before >= narrowest) continue;
    narrowest = after - before;
    pulse.ticks = after;
    pulse.steady_ns = steady.count();
  }
}

void Clock::calibrate() {
  Pulse latest;
  stamp(latest);
  if (latest.ticks <= origin_) return;
  tick_ns_ =
      static_cast<double>(latest.steady_ns - steady_origin_.count()) / static_cast<double>(latest.ticks - origin_);
}

}  // namespace mpirewind::recorder
