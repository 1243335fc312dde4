// Footprints against plain sets of bytes.
#include "traces/overlap.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace mpirewind {
namespace {

struct LaidOut {
  Footprint footprint;
  std::set<std::int64_t> bytes;
};

LaidOut random_layout(std::mt19937& dice, int depth) {
  const auto below = [&](int end) { return static_cast<std::int64_t>(dice() % static_cast<unsigned>(end)); };
  LaidOut made;
  if (depth == 0) {
    const std::int64_t offset = below(60) - 30;
    const std::int64_t length = below(4);
    for (std::int64_t at = 0; at < length; ++at) made.bytes.insert(offset + at);
    made.footprint = Footprint(offset, length);
    return made;
  }
  for (std::int64_t part = below(2); part >= 0; --part) {
    const LaidOut inner = random_layout(dice, depth - 1);
    const std::int64_t count = below(5);
    const std::int64_t stride = below(41) - 16;
    const std::int64_t shift = below(9) - 4;
    made.footprint.add(inner.footprint.repeated(count, stride), shift, 3);
    for (std::int64_t nth = 0; nth < count; ++nth) {
      for (const std::int64_t byte : inner.bytes) made.bytes.insert(byte + nth * stride + 3 * shift);
    }
  }
  return made;
}

TEST(Footprints, OverlapExactlyWhenTheyShareAByte) {
  std::mt19937 dice(19);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::array<int, 2> outcomes{};
  for (int round = 0; round < 4000; ++round) {
    const LaidOut one = random_layout(dice, round % 4);
    const LaidOut other = random_layout(dice, round / 4 % 4);
    const bool share = std::ranges::any_of(one.bytes, [&](std::int64_t byte) { return other.bytes.contains(byte); });
    ASSERT_EQ(OverlapTest::of(one.footprint, other.footprint), share) << round;
    ASSERT_EQ(OverlapTest::of(Footprint::from_numbers(one.footprint.numbers()), other.footprint), share) << round;
    ++outcomes.at(share ? 1 : 0);
  }
  EXPECT_GT(std::ranges::min(outcomes), 300);
}

TEST(Footprints, OfHugeInterleavedColumnsAreToldApart) {
  const Footprint column = Footprint(0, 8).repeated(2'000'000'000, 16);
  EXPECT_EQ(OverlapTest::of(column, column.shifted(8)), false);
  EXPECT_EQ(OverlapTest::of(column, column.shifted(16)), true);
}

TEST(Footprints, TellHowMuchOfAMessageLiesBelowAnAddress) {
  Footprint rows = Footprint(0, 4).repeated(3, 8).repeated(2, 100);
  EXPECT_EQ(rows.bytes_before(0), 0);
  EXPECT_EQ(rows.bytes_before(10), 6);
  EXPECT_EQ(rows.bytes_before(108), 16);
  EXPECT_EQ(rows.bytes_before(999), 24);
  rows.add({0, 4}, -50);
  EXPECT_EQ(rows.bytes_before(108), 0);
}

TEST(Footprints, BeyondAnyAddressAreUnknown) {
  EXPECT_FALSE(Footprint(0, 8).repeated(INT64_MAX, INT64_MAX).known());
  EXPECT_FALSE(Footprint(0, 8).shifted(INT64_MIN, 8).known());
  EXPECT_EQ(OverlapTest::of(Footprint::unknown(), Footprint(0, 8)), std::nullopt);
}

}  // namespace
}  // namespace mpirewind
