#include "traces/packed_chunks.hpp"

#include <gtest/gtest.h>

namespace mpirewind {
namespace {

std::string nth_chunk(std::size_t nth) { return std::string(nth % 7 * 100, 'x') + std::to_string(nth); }

void expect_chunks(const PackedChunks& chunks, std::size_t count) {
  ASSERT_EQ(chunks.size(), count);
  std::string buffer;
  for (std::size_t nth = count; nth-- > 0;) EXPECT_EQ(chunks.read(nth, buffer), nth_chunk(nth));
}

TEST(PackedChunks, AreTheSameInMemoryAndInTheFile) {
  const Bytes usual = PackedChunks::keep_in_memory(Bytes{10'000});
  PackedChunks chunks;
  for (std::size_t nth = 0; nth < 100; ++nth) chunks.push_back(nth_chunk(nth));
  std::string buffer;
  EXPECT_EQ(chunks.read(70, buffer).data(), buffer.data());
  const PackedChunks copy = chunks;
  chunks.push_back(nth_chunk(100));
  expect_chunks(chunks, 101);
  chunks.truncate(70);
  expect_chunks(chunks, 70);
  chunks.push_back("another");
  expect_chunks(copy, 100);
  PackedChunks::keep_in_memory(usual);
}

}  // namespace
}  // namespace mpirewind
