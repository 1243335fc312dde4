// The source of all chance: SplitMix64 (Steele, Lea and Flood, 2014). A seed gives the same draws on every machine,
// which the standard library's distributions do not promise.
#pragma once

#include <cstdint>

namespace mpirewind {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27U)) * 0x94d049bb133111eb;
    return value ^ (value >> 31U);
  }

  // From `low` to `high`, both included.
  std::uint64_t between(std::uint64_t low, std::uint64_t high) {
    return high - low == UINT64_MAX ? next() : low + next() % (high - low + 1);
  }

  // From 0 up to, but not including, 1.
  double fraction() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }

 private:
  std::uint64_t state_;
};

}  // namespace mpirewind
