// The recorder's time. Two readings of the system's clock would be half the cost of recording a call, so it reads the
// processor's cycle counter wherever the kernel trusts that.
#pragma once

#include <cstdint>
#include <ctime>

#include "traces/log/format.hpp"
#include "traces/units.hpp"

namespace mpirewind::recorder {

inline Duration read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

class Clock {
 public:
  Clock();

  // A tick is some nanoseconds long, so that the times in a fast loop fit one byte.
  [[gnu::always_inline]] Ticks now() const {
#ifdef __x86_64__
    if (counts_cycles_) return __builtin_ia32_rdtsc() >> 4U;
#endif
    return static_cast<Ticks>(read_clock(CLOCK_MONOTONIC).count()) >> 3U;
  }

  Ticks origin() const { return origin_; }
  Duration steady_origin() const { return steady_origin_; }

  // Sets the pulse's two readings of this moment.
  void stamp(Pulse& pulse) const;
  // Measures the length of a tick, over the time since the origin.
  void calibrate();
  Duration duration(Ticks ticks) const {
    return Duration(static_cast<std::int64_t>(static_cast<double>(static_cast<std::int64_t>(ticks)) * tick_ns_));
  }

 private:
  bool counts_cycles_ = false;
  Ticks origin_ = 0;
  Duration steady_origin_{};
  double tick_ns_ = 8;
};

}  // namespace mpirewind::recorder
