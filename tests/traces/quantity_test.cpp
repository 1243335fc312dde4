#include "traces/quantity.hpp"

#include <gmock/gmock.h>

#include <array>

#include "traces/text.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

TEST(Quantity, ReadsSizes) {
  for (const char* const text : {"4096", "4KiB", "4 kib", "4k", "4,096 B", " 4096 bytes ", "4.096kB", "4_096"}) {
    EXPECT_EQ(parse_bytes(text), Bytes{4096}) << text;
  }
  EXPECT_EQ(parse_bytes("4 kB"), Bytes{4000});
  EXPECT_EQ(parse_bytes("1e6"), Bytes{1'000'000});
  EXPECT_EQ(parse_bytes("18446744073709551614"), Bytes{UINT64_MAX - 1});
}

TEST(Quantity, RefusesWhatItCouldMisread) {
  for (const char* const text : {"", "-1", "1,5 kB", "0,500kB", "4.096", "4 kg", "1e30", "nan", "4 096", "kB"}) {
    EXPECT_EQ(parse_bytes(text), std::nullopt) << text;
  }
  EXPECT_EQ(parse_integer("1.5"), std::nullopt);
  EXPECT_EQ(parse_integer("9223372036854775808"), std::nullopt);
  EXPECT_EQ(parse_number("1e999"), std::nullopt);
}

TEST(Quantity, ReadsDurationsAndRates) {
  EXPECT_EQ(parse_duration("1.5 ms"), 1500us);
  EXPECT_EQ(parse_duration("20µs"), 20us);
  EXPECT_EQ(parse_duration("2"), 2s);
  EXPECT_EQ(parse_duration("3 min"), 180s);
  EXPECT_EQ(parse_rate("12.5GBps"), 12.5e9);
  EXPECT_EQ(parse_rate("100 Gb/s"), 12.5e9);
  EXPECT_EQ(parse_rate("100GB"), std::nullopt);
}

TEST(Quantity, Prints) {
  EXPECT_EQ(format_bytes({4041}), "4,041 B");
  EXPECT_EQ(format_bytes_rounded({3 << 19}), "1.5 MiB");
  EXPECT_EQ(format_count(1, "rank"), "1 rank");
  EXPECT_EQ(format_count(1'048'576, "process", "processes"), "1,048,576 processes");
  EXPECT_EQ(format_duration(2134ns), "2.13 us");
  EXPECT_EQ(format_duration(999'999ns), "1 ms");
  EXPECT_EQ(format_duration_exact(2'134'000ns), "2134us");
  EXPECT_EQ(format_rate(12.5e9), "12.5 GB/s");
}

TEST(UsersText, IsNormalised) {
  EXPECT_EQ(normalise_text("\ufeffa\r\nb\rc\u00a0d"), "a\nb\nc d\n");
  EXPECT_EQ(normalise_text("caf\xe9.c"), "caf\xe9.c\n");
}

TEST(UsersText, CannotSteerATerminal) {
  EXPECT_EQ(printable("é\x1b[2J\n\xff"), "é\\x1b[2J\\x0a\\xff");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
}

TEST(UsersText, GetsTheNearestSpelling) {
  constexpr std::array<std::string_view, 3> choices{"crash", "pause", "stuck-transfer"};
  EXPECT_EQ(nearest_spelling("Carsh", choices), "crash");
  EXPECT_EQ(nearest_spelling("stuck", choices), "stuck-transfer");
  EXPECT_EQ(nearest_spelling("explode", choices), std::nullopt);
}

}  // namespace
}  // namespace mpirewind
