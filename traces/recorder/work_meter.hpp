// Tells whether a thread computes between its failed polls, or only spins or sleeps there. Short gaps are spinning. At
// the end of a long one the thread's processor time is read, since it may as well have slept or lost its processor.
// In a loop with next to no gaps, only one poll of each batch is timed. A batch takes 26 µs at most.
#pragma once

#include <algorithm>
#include <utility>

#include "traces/recorder/clock.hpp"

namespace mpirewind::recorder {

struct Effort {
  Duration work{};
  Duration spin{};

  // Interrupts make a little of any spinning look like work.
  bool is_work_in(Duration wall) const { return work * 4 > spin && work * 200 > wall; }
  friend Effort operator-(Effort left, Effort right) { return {left.work - right.work, left.spin - right.spin}; }
};

class WorkMeter {
 public:
  Effort total() const { return total_; }

  // At the first failed poll of a run.
  void begin(Duration now) {
    last_ = now;
    skipped_ = 0;
    if (now - sampled_at_ > trust && quick_polls_ < batch) sample(now);
  }

  // Whether the next attempt of a poll goes untimed.
  bool would_skip() const { return quick_polls_ == batch && round_ * (skipped_ + 1) <= quick * batch; }
  void skip() { ++skipped_; }

  void enter_poll(Duration now, bool interpreted) {
    Duration gap = now - std::exchange(last_, now);
    const int skipped = std::exchange(skipped_, 0);
    quick_polls_ = gap < round_ * skipped + quick ? std::min(quick_polls_ + 1, batch) : 0;
    const Duration polling = std::min<Duration>(gap, gap_min * skipped);
    total_.spin += polling;
    gap -= polling;
    if (gap < (interpreted ? interpreted_gap_min : gap_min)) {
      total_.spin += gap;
    } else if (busy_ && gap < long_poll && now - sampled_at_ < trust) {
      total_.work += gap;
    } else {
      measure(gap, now);
    }
  }

  void leave_poll(Duration now) {
    const Duration inside = now - std::exchange(last_, now);
    if (inside >= gap_min) quick_polls_ = 0;
    round_ = inside + quick;
    if (inside < long_poll) {
      total_.spin += inside;
    } else {
      sample(now);
    }
  }

 private:
  static constexpr int batch = 64;
  static constexpr Duration quick = std::chrono::nanoseconds(400);
  static constexpr Duration gap_min = std::chrono::microseconds(2);
  static constexpr Duration interpreted_gap_min = std::chrono::microseconds(20);
  static constexpr Duration long_poll = std::chrono::microseconds(30);
  static constexpr Duration trust = std::chrono::microseconds(200);       // how long one reading is relied on
  static constexpr Duration sleep_cost = std::chrono::microseconds(100);  // to fall asleep and wake, even in Python

  void sample(Duration now) {
    sampled_at_ = now;
    processor_time_ = read_clock(CLOCK_THREAD_CPUTIME_ID);
  }

  void measure(Duration gap, Duration now) {
    const Duration before_gap = now - gap - sampled_at_;
    const Duration earlier = processor_time_;
    sample(now);
    const Duration used = std::min(processor_time_ - earlier - before_gap, gap);
    busy_ = used * 10 > gap * 9;
    total_.work += busy_ ? used : std::max(used - sleep_cost, Duration{});
  }

  Effort total_;
  Duration last_{};
  Duration round_ = quick;  // the most that a poll takes with its gap, if it is like the last that was timed
  Duration sampled_at_{};
  Duration processor_time_{};
  bool busy_ = false;
  int quick_polls_ = 0;  // in a row, of those that were timed
  int skipped_ = 0;
};

}  // namespace mpirewind::recorder
