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

TEST(Worlds, AChildOfOpenMpi5KnowsItsParentByANumber) {
  const LogIdentity child{.launch = "a", .world = "prterun-vm-2510@3", .parent_world = "84606978"};  // 0x050b0002
  EXPECT_TRUE(names_parent(child, {.launch = "a", .world = "prterun-vm-2510@2"}));
  EXPECT_FALSE(names_parent(child, {.launch = "a", .world = "prterun-vm-2510@1"}));
  EXPECT_FALSE(names_parent(child, {.launch = "b", .world = "prterun-vm-2511@2"}));
  EXPECT_TRUE(names_parent(child, {.world = "84606978"}));
}

}  // namespace
}  // namespace mpirewind
