// Where a growing amount first exceeds a ceiling. Each further cycle stands for one of Cycles::steady, and holds what
// that one did and whatever has grown since.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "sim/program/growth/trend.hpp"

namespace mpirewind {

struct CeilingCrossing {
  std::uint64_t cycle = 0;  // counted from 1
  EventRef event;           // the recorded call whose repetition it is
  std::uint64_t amount = 0;
};

// The amounts in the steady cycles that were higher than any before them there.
class SteadyHighs {
 public:
  explicit SteadyHighs(CycleRange steady) : steady_(steady) {}

  void note(std::size_t cycle, std::int64_t amount, EventRef event);
  // `grown` gives the growing part of the amount in any cycle. Cycles count from 0 in both.
  std::optional<CeilingCrossing> crossing(std::uint64_t ceiling,
                                          const std::function<double(std::uint64_t)>& grown) const;

 private:
  struct High {
    std::size_t cycle = 0;
    std::int64_t amount = 0;
    EventRef event;
  };

  CycleRange steady_;
  std::vector<High> highs_;
};

// The peak in each cycle of an amount that several threads add to, and so in no order of cycles.
class CyclePeaks {
 public:
  explicit CyclePeaks(std::size_t cycles) : cycles_(cycles) {}

  void note(std::size_t cycle, std::int64_t amount);
  std::optional<GrowthLaw> law() const;

 private:
  std::size_t cycles_;
  std::vector<std::int64_t> peaks_;
};

// Both of them, for an amount that has no parts.
class RisingAmount {
 public:
  RisingAmount(std::size_t cycles, CycleRange steady) : steady_(steady), highs_(steady), peaks_(cycles) {}

  void note(std::size_t cycle, std::int64_t amount, EventRef event);
  std::optional<CeilingCrossing> crossing(std::uint64_t ceiling) const;

 private:
  CycleRange steady_;
  SteadyHighs highs_;
  CyclePeaks peaks_;
};

}  // namespace mpirewind
