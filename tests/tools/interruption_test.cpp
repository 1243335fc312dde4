#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "tools/cli/progress.hpp"

namespace mpirewind {
namespace {

void signal_twice(std::chrono::milliseconds apart) {
  const Interruption interruption;
  std::raise(SIGTERM);
  std::this_thread::sleep_for(apart);
  std::raise(SIGTERM);
  _exit(Interruption::asked() ? 0 : 1);
}

TEST(Interruption, TakesTheTwoSignalsOfTimeoutForOne) { EXPECT_EXIT(signal_twice({}), testing::ExitedWithCode(0), ""); }

TEST(Interruption, EndsTheProcessOnALaterOne) {
  EXPECT_EXIT(signal_twice(std::chrono::milliseconds(400)), testing::KilledBySignal(SIGTERM), "");
}

}  // namespace
}  // namespace mpirewind
