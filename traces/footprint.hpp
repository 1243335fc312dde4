// The bytes that a datatype or a buffer covers, as strided blocks, so that a column or a face of any size is one block.
// The recorder includes this file, so it uses the standard library alone.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace mpirewind {

struct BlockRepeat {
  std::int64_t count = 1;
  std::int64_t stride = 0;

  friend bool operator==(const BlockRepeat&, const BlockRepeat&) = default;
};

struct StridedBlock {
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::vector<BlockRepeat> repeats;  // by ascending stride, which is above 0

  static std::int64_t span_of(std::int64_t length, std::span<const BlockRepeat> repeats) {
    for (const auto& [count, stride] : repeats) length += (count - 1) * stride;
    return length;
  }
  std::int64_t end() const { return offset + span_of(length, repeats); }
  friend bool operator==(const StridedBlock&, const StridedBlock&) = default;
};

class Footprint {
 public:
  // Nothing lies beyond this, and sums of a few such numbers do not overflow.
  static constexpr double address_max = 0x1p58;

  Footprint() = default;
  Footprint(std::int64_t offset, std::int64_t length) {
    if (length > 0) add_block({offset, length}, 0);
  }
  static Footprint unknown() {
    Footprint footprint;
    footprint.known_ = false;
    return footprint;
  }

  bool known() const { return known_; }
  bool empty() const { return blocks_.empty(); }
  bool is_dense() const { return blocks_.size() == 1 && blocks_.front().repeats.empty(); }
  const std::vector<StridedBlock>& blocks() const { return blocks_; }
  std::int64_t low() const { return low_; }
  std::int64_t high() const { return high_; }

  // How many bytes of a message are surely stored before any at or above this address.
  std::int64_t bytes_before(std::int64_t address) const {
    std::int64_t bytes = 0;
    for (const StridedBlock& block : blocks_) {
      if (!ascends_ || block.offset >= address) continue;
      std::int64_t rest = address - block.offset;
      std::int64_t each = block.length;
      for (const BlockRepeat& repeat : block.repeats) each *= repeat.count;
      std::for_each(block.repeats.rbegin(), block.repeats.rend(), [&](const BlockRepeat& repeat) {
        const std::int64_t whole = std::min(rest / repeat.stride, repeat.count - 1);
        bytes += whole * (each /= repeat.count);
        rest -= whole * repeat.stride;
      });
      bytes += std::min(rest, block.length);
    }
    return bytes;
  }

  // Adds a copy that lies `index` times `unit` bytes further on.
  void add(const Footprint& other, std::int64_t index, std::int64_t unit = 1) {
    if (!other.known_ || !fits(static_cast<double>(index) * static_cast<double>(unit))) *this = unknown();
    if (known_ && !other.empty()) ascends_ &= other.ascends_ && (empty() || other.low_ + index * unit >= high_);
    for (std::size_t at = 0; known_ && at < other.blocks_.size(); ++at) add_block(other.blocks_[at], index * unit);
  }
  Footprint shifted(std::int64_t index, std::int64_t unit = 1) const {
    Footprint moved;
    moved.add(*this, index, unit);
    return moved;
  }

  // `count` copies, `stride` bytes apart.
  Footprint repeated(std::int64_t count, std::int64_t stride) const {
    if (count <= 0) return {};
    if (count == 1 || stride == 0 || !known_) return *this;
    if (!fits(static_cast<double>(count) * static_cast<double>(stride))) return unknown();
    Footprint all;
    all.ascends_ = ascends_ && stride >= high_ - low_;
    for (StridedBlock block : blocks_) {
      repeat(block, {count, std::abs(stride)});
      all.add_block(std::move(block), stride < 0 ? (count - 1) * stride : 0);
    }
    return all;
  }

  // For each block: its offset, its length, how many repeats it has, and the count and stride of each.
  std::vector<std::int64_t> numbers() const {
    std::vector<std::int64_t> all;
    for (const StridedBlock& block : blocks_) {
      all.insert(all.end(), {block.offset, block.length, std::ssize(block.repeats)});
      for (const auto& [count, stride] : block.repeats) all.insert(all.end(), {count, stride});
    }
    return all;
  }
  static Footprint from_numbers(std::span<const std::int64_t> numbers) {
    Footprint all;
    while (!numbers.empty()) {
      if (numbers.size() < 3 || numbers[2] < 0 || numbers[2] > (std::ssize(numbers) - 3) / 2) return unknown();
      Footprint block(numbers[0], numbers[1]);
      for (std::int64_t at = 0; at < numbers[2]; ++at) block = block.repeated(numbers[3 + 2 * at], numbers[4 + 2 * at]);
      all.add(block, 0);
      numbers = numbers.subspan(3 + 2 * numbers[2]);
    }
    return all;
  }

  friend bool operator==(const Footprint&, const Footprint&) = default;

 private:
  static bool fits(double number) { return std::abs(number) < address_max; }

  static void repeat(StridedBlock& block, BlockRepeat more) {
    std::vector<BlockRepeat>& repeats = block.repeats;
    if (repeats.empty() && more.stride <= block.length) {  // as below, with no allocation
      block.length += (more.count - 1) * more.stride;
      return;
    }
    repeats.insert(std::ranges::upper_bound(repeats, more.stride, {}, &BlockRepeat::stride), more);
    while (!repeats.empty() && repeats.front().stride <= block.length) {
      block.length += (repeats.front().count - 1) * repeats.front().stride;
      repeats.erase(repeats.begin());
    }
  }

  void add_block(StridedBlock block, std::int64_t shift) {
    if (!known_ || !fits(static_cast<double>(block.offset)) || !fits(static_cast<double>(block.length)) ||
        !fits(static_cast<double>(block.end() + shift))) {
      *this = unknown();
      return;
    }
    block.offset += shift;
    low_ = empty() ? block.offset : std::min(low_, block.offset);
    high_ = empty() ? block.end() : std::max(high_, block.end());
    if (!empty() && blocks_.back().repeats.empty() && block.repeats.empty() && blocks_.back().end() == block.offset) {
      blocks_.back().length += block.length;
    } else {
      blocks_.push_back(std::move(block));
    }
  }

  std::vector<StridedBlock> blocks_;
  std::int64_t low_ = 0;
  std::int64_t high_ = 0;
  bool known_ = true;
  bool ascends_ = true;  // a message fills it from the lowest address to the highest
};

}  // namespace mpirewind
