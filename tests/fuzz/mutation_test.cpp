#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/parsers.hpp"

namespace mpirewind {
namespace {

// Keeps the first byte, which picks the parser.
std::string mutated(std::string input, std::mt19937_64& engine) {
  const auto place = [&] { return 1 + engine() % (input.size() - 1); };
  const std::size_t at = place();
  switch (engine() % 4) {
    case 0: input[at] = static_cast<char>(input[at] ^ 1 << engine() % 8); break;
    case 1: input[at] = input[place()]; break;
    case 2: input.erase(at, 1 + engine() % 8); break;
    default: input.resize(at);
  }
  return input;
}

TEST(Parsers, AcceptTheirSeeds) {
  for (const std::string& seed : seed_inputs()) EXPECT_TRUE(feed_parser(seed)) << "parser " << int{seed.front()};
}

TEST(Parsers, AcceptOrCleanlyRefuseSeededMutations) {
  for (const std::string& seed : seed_inputs()) {
    std::mt19937_64 engine(static_cast<std::uint64_t>(seed.front()));
    for (int round = 0; round < 60; ++round)
      EXPECT_NO_THROW(feed_parser(mutated(seed, engine))) << "parser " << int{seed.front()} << ", round " << round;
  }
}

}  // namespace
}  // namespace mpirewind
