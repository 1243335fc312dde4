// Carries an amount on from the late cycles of a run. It grows if its peak rose from each of the last two periods to
// the next, and then by the smaller rise, so a pipeline that fills up during its first cycles does not.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "sim/program/loops/cycles.hpp"

namespace mpirewind {

// Where an amount first exceeds a ceiling.
struct Crossing {
  std::uint64_t cycle = 0;    // counted from 1
  std::uint64_t periods = 0;  // after the recorded one
  EventRef event;             // the recorded call whose repetition it is
};

class Trend {
 public:
  // `steady` is the last period.
  explicit Trend(CycleRange steady) : steady_(steady) {}

  // Whether note() would heed an amount in this cycle, which is counted from 0.
  static bool heeds(CycleRange steady, std::size_t cycle);
  void note(std::size_t cycle, std::int64_t amount, EventRef event);

  std::int64_t growth() const;  // in one period; never negative
  std::uint64_t peak_after(std::uint64_t periods) const;
  std::optional<Crossing> crossing(std::uint64_t ceiling) const;

 private:
  static constexpr std::size_t periods_compared = 3;

  struct High {
    std::size_t cycle = 0;
    std::int64_t amount = 0;
    EventRef event;
  };

  CycleRange steady_;
  std::array<std::optional<std::int64_t>, periods_compared> peaks_;  // the last period first
  std::vector<High> highs_;                                          // of the last period, rising
};

}  // namespace mpirewind
