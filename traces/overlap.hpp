// Whether footprints have a byte in common, and which of many could have. The recorder includes this file.
#pragma once

#include <bit>
#include <map>

#include "traces/footprint.hpp"

namespace mpirewind {

class OverlapTest {
 public:
  // Nothing if either is unknown, or if they interleave so irregularly that the answer would take seconds.
  static std::optional<bool> of(const Footprint& one, const Footprint& other) {
    if (!one.known() || !other.known()) return std::nullopt;
    if (one.empty() || other.empty() || one.low() >= other.high() || other.low() >= one.high()) return false;
    if (one.is_dense() && other.is_dense()) return true;
    OverlapTest test;
    if (test.sweep(sorted(one), sorted(other))) return true;
    return test.steps_ < steps_max ? std::optional(false) : std::nullopt;
  }

 private:
  static constexpr std::uint64_t steps_max = 1 << 26;

  struct Part {
    std::int64_t offset = 0;
    std::int64_t length = 0;
    std::span<const BlockRepeat> repeats;

    std::int64_t end() const { return offset + StridedBlock::span_of(length, repeats); }
    BlockRepeat outer() const { return repeats.empty() ? BlockRepeat{} : repeats.back(); }
    Part inner(std::int64_t nth) const {
      return {offset + nth * outer().stride, length, repeats.first(repeats.size() - 1)};
    }
  };

  static std::vector<Part> sorted(const Footprint& footprint) {
    std::vector<Part> parts;
    for (const StridedBlock& block : footprint.blocks()) parts.push_back({block.offset, block.length, block.repeats});
    std::ranges::sort(parts, {}, &Part::offset);
    return parts;
  }

  static std::int64_t floor_of(std::int64_t number, std::int64_t divisor) {
    return number / divisor - (number % divisor < 0 ? 1 : 0);
  }

  bool sweep(std::span<const Part> one, std::span<const Part> other) {
    for (; !one.empty() && !other.empty(); one = one.subspan(1)) {
      if (other.front().offset < one.front().offset) std::swap(one, other);
      for (auto next = other.begin(); next != other.end() && next->offset < one.front().end(); ++next) {
        if (meet(one.front(), *next)) return true;
        if (steps_ >= steps_max) return false;
      }
    }
    return false;
  }

  // Takes the wider stride apart. Where both have the same, only the difference between two copies' numbers matters.
  bool meet(Part one, Part other) {
    ++steps_;
    if (one.offset >= other.end() || other.offset >= one.end()) return false;
    if (one.outer().stride < other.outer().stride) std::swap(one, other);
    if (one.repeats.empty()) return true;
    const auto [count, stride] = one.outer();
    std::int64_t first = 0;
    if (other.outer().stride == stride) {
      first = 1 - other.outer().count;
      other = other.inner(0);
    }
    first = std::max(first, floor_of(other.offset - one.inner(0).end(), stride) + 1);
    const std::int64_t last = std::min(count - 1, floor_of(other.end() - 1 - one.offset, stride));
    for (std::int64_t nth = first; nth <= last && steps_ < steps_max; ++nth) {
      if (meet(one.inner(nth), other)) return true;
    }
    return false;
  }

  std::uint64_t steps_ = 0;
};

// Values by the bounds of their footprints. Those of like width share a map, so a query looks only a little below
// itself.
template <typename Value>
class BoundsIndex {
  using Map = std::multimap<std::int64_t, std::pair<std::int64_t, Value>>;

 public:
  struct Place {
    unsigned width = 0;
    typename Map::iterator entry;
  };

  Place insert(const Footprint& bytes, Value value) {
    const auto width = static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(bytes.high() - bytes.low())));
    return {width, by_width_[width].emplace(bytes.low(), std::pair(bytes.high(), std::move(value)))};
  }
  void erase(const Place& place) { by_width_[place.width].erase(place.entry); }

  // Whether test(value) holds for one whose bounds overlap these.
  bool any_near(const Footprint& bytes, const auto& test) const {
    for (const auto& [width, entries] : by_width_) {
      for (auto entry = entries.upper_bound(bytes.low() - (std::int64_t{1} << width));
           entry != entries.end() && entry->first < bytes.high(); ++entry) {
        if (entry->second.first > bytes.low() && test(entry->second.second)) return true;
      }
    }
    return false;
  }

 private:
  std::map<unsigned, Map> by_width_;
};

}  // namespace mpirewind
