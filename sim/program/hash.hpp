#pragma once

#include <cstdint>

namespace mpirewind {

// A 64-bit hash of integers and enumerators that is the same on every machine. The mixing is SplitMix64's.
template <typename... Values>
constexpr std::uint64_t hash_of(Values... values) {
  std::uint64_t hash = 0;
  const auto absorb = [&hash](std::uint64_t value) {
    hash = (hash ^ value) + 0x9e3779b97f4a7c15;
    hash = (hash ^ (hash >> 30U)) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ (hash >> 27U)) * 0x94d049bb133111eb;
    hash ^= hash >> 31U;
  };
  (absorb(static_cast<std::uint64_t>(values)), ...);
  return hash;
}

}  // namespace mpirewind
