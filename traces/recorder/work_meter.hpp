// Tells whether a thread computes between its failed polls, or only spins or sleeps there. Short gaps are spinning. At
// the end of a long one the thread's processor time is read, since it may as well have slept or lost its processor.
// In a loop with next to no gaps, only one poll of each batch is timed. What a batch takes beyond the loop's pace
// counts as a gap.
#pragma once

#include <algorithm>
#include <utility>

#include "traces/recorder/clock.hpp"

namespace mpirewind::recorder {

struct Effort {
  Duration work{};
  Duration spin{};

  // Interrupts make about a hundredth of any spinning look like work.
  bool is_work_in(Duration wall) const { return work * 16 > spin && work * 200 > wall; }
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
  bool would_skip() const {
    return quick_polls_ == batch && skipped_ < batch && pace() * (skipped_ + 1) <= batch_time_max;
  }
  void skip() { ++skipped_; }

  void enter_poll(Duration now, bool interpreted) {
    Duration gap = now - std::exchange(last_, now);
    const int skipped = std::exchange(skipped_, 0);
    const Duration polling = std::min<Duration>(gap, pace() * skipped);
    total_.spin += polling;
    gap -= polling;
    if (gap >= (skipped > 0 ? gap_min : quick)) {
      forget_pace();
    } else if (quick_polls_ < batch) {
      ++quick_polls_;
      quick_time_ += gap + inside_;
    }
    if (gap < (interpreted ? interpreted_gap_min : gap_min)) {
      total_.spin += gap;
    } else if (busy_ && gap < long_poll && now - sampled_at_ < trust) {
      total_.work += gap;
    } else {
      measure(gap, now);
    }
  }

  void leave_poll(Duration now) {
    inside_ = now - std::exchange(last_, now);
    if (inside_ < long_poll) {
      total_.spin += inside_;
    } else {
      sample(now);
    }
    if (inside_ >= gap_min) forget_pace();
  }

 private:
  static constexpr int batch = 64;
  static constexpr Duration batch_time_max = std::chrono::microseconds(25);
  static constexpr Duration quick = std::chrono::nanoseconds(400);
  static constexpr Duration gap_min = std::chrono::microseconds(2);
  static constexpr Duration interpreted_gap_min = std::chrono::microseconds(20);
  static constexpr Duration long_poll = std::chrono::microseconds(30);
  static constexpr Duration trust = std::chrono::microseconds(200);       // how long one reading is relied on
  static constexpr Duration sleep_cost = std::chrono::microseconds(100);  // to fall asleep and wake, even in Python

  // The mean time from one poll to the next, once a batch of them has been timed.
  Duration pace() const { return quick_time_ / batch; }
  void forget_pace() {
    quick_polls_ = 0;
    quick_time_ = inside_ = {};
  }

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
  Duration inside_{};  // the last poll that was timed
  Duration sampled_at_{};
  Duration processor_time_{};
  bool busy_ = false;
  int quick_polls_ = 0;    // in a row, of those that were timed
  Duration quick_time_{};  // that they took, with their gaps
  int skipped_ = 0;
};

}  // namespace mpirewind::recorder
