#include "traces/spill_vector.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

namespace mpirewind {
namespace {

using Row = std::array<std::uint64_t, 16>;
constexpr std::size_t rows_in_64_mib = (64 << 20) / sizeof(Row);

std::size_t resident_mib() {
  std::size_t size = 0;
  std::size_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<std::size_t>(getpagesize()) >> 20U;
}

void fill(SpillVector<Row>& rows) {
  for (std::uint64_t nth = 0; nth < rows_in_64_mib; ++nth) rows.push_back({2 * nth});
}

bool is_whole(const Slice<Row>& rows) {
  const auto key_of = [](const Row& row) { return row.front(); };
  for (std::uint64_t nth = 0; nth < rows_in_64_mib; ++nth) {
    if (rows.find(2 * nth, key_of) != &rows[nth] || rows.find(2 * nth + 1, key_of) != nullptr) return false;
  }
  return true;
}

TEST(SpillVector, KeepsLittleOfALongArrayInMemory) {
  const std::size_t before = resident_mib();
  SpillVector<Row> rows;
  fill(rows);
  EXPECT_LT(resident_mib(), before + 24);
  EXPECT_TRUE(is_whole(rows.from(0)));
  EXPECT_LT(resident_mib(), before + 24);
}

TEST(SpillVector, LosesNothingUnderALimitOnFileSizes) {
  for (const rlim_t room : {0, 8 << 20}) {
    const auto fill_with_little_room = [&] {
      const rlimit limit{room, room};
      if (setrlimit(RLIMIT_FSIZE, &limit) != 0) _exit(2);
      SpillVector<Row> rows;
      fill(rows);
      _exit(is_whole(rows.from(0)) ? 0 : 1);
    };
    EXPECT_EXIT(fill_with_little_room(), testing::ExitedWithCode(0), "");
  }
}

TEST(SpillVector, HasSlicesThatOutlastItsGrowthAndCanBeSorted) {
  SpillVector<int> numbers;
  Slice<int> first;
  Slice<int> second;
  for (const int number : {3, 1, 2}) numbers.extend(first, number);
  for (int number = 1'000'000; number > 0; --number) numbers.extend(second, number);
  std::ranges::sort(second);
  EXPECT_EQ(std::vector(first.begin(), first.end()), (std::vector{3, 1, 2}));
  EXPECT_EQ(second.count_before(500'000), 499'999);
  EXPECT_EQ(second.part(10, 20).back(), 20);
}

}  // namespace
}  // namespace mpirewind
