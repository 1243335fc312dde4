#include "traces/log/worlds.hpp"

#include <gtest/gtest.h>

namespace mpirewind {
namespace {

TEST(Worlds, AChildThatStillWaitsInInitIsKnownByItsLaunchersWord) {
  const auto is_spawned = [](const char* world) {
    return sort_into_worlds({{.identity = {.world = world}}}).list.at(0).is_spawned();
  };
  EXPECT_TRUE(is_spawned("0 spawned"));
  EXPECT_FALSE(is_spawned("0"));
}

}  // namespace
}  // namespace mpirewind
