#include <gmock/gmock.h>

#include "sim/mpi/windows.hpp"
#include "tests/sim/bench.hpp"

namespace mpirewind::mpi {
namespace {

using testing::ElementsAre;
using testing::Field;

// Whether the thread's next call has to wait.
bool waits_in_next(Bench& bench, Windows& windows, int thread) {
  EXPECT_TRUE(windows.enter(bench.next(thread), bench.matching, bench.state));
  return bench.waits(thread);
}

TEST(Epochs, AStartWaitsForThePostAndAWaitForTheComplete) {
  Bench bench("0-1: Win_create\n0: Win_start group=1; Win_complete\n1: Win_post group=0; Win_wait");
  bench.make_for_all(2);
  Windows windows(bench.state);
  EXPECT_TRUE(waits_in_next(bench, windows, 0));
  EXPECT_FALSE(waits_in_next(bench, windows, 1));
  EXPECT_FALSE(bench.waits(0));
  EXPECT_EQ(windows.count_epochs(process(0)), 1);
  EXPECT_TRUE(waits_in_next(bench, windows, 1));
  EXPECT_FALSE(waits_in_next(bench, windows, 0));
  EXPECT_FALSE(bench.waits(1));
  EXPECT_EQ(windows.count_epochs(process(0)), 0);
}

TEST(Epochs, AStartUnderNocheckWaitsForNobody) {
  Bench bench("0-1: Win_create\n0: Win_start group=1 nocheck");
  bench.make_for_all(2);
  Windows windows(bench.state);
  EXPECT_FALSE(waits_in_next(bench, windows, 0));
}

TEST(Locks, AnExclusiveLockWaitsForEveryHolderOfItsTarget) {
  Bench bench(R"(0-3: Win_create
                 0: Win_lock to=0; Win_unlock to=0
                 1: Win_lock_all; Win_unlock_all
                 2: Win_lock to=0 exclusive; Win_unlock to=0
                 3: Win_lock to=1; Win_unlock to=1)");
  bench.make_for_all(4);
  Windows windows(bench.state);
  for (const int thread : {0, 1, 3}) EXPECT_FALSE(waits_in_next(bench, windows, thread));
  EXPECT_TRUE(waits_in_next(bench, windows, 2));
  EXPECT_THAT(windows.in_the_way_of(as<ThreadId>(2), bench.state),
              ElementsAre(Field(&Operation::peer, process(0)), Field(&Operation::peer, process(1))));
  EXPECT_FALSE(waits_in_next(bench, windows, 0));
  EXPECT_EQ(windows.in_the_way_of(as<ThreadId>(2), bench.state).size(), 1);
  EXPECT_FALSE(waits_in_next(bench, windows, 1));
  EXPECT_FALSE(bench.waits(2));
  EXPECT_EQ(windows.count_locks(process(1)), 0);
}

TEST(Locks, WhereTheOrderMattersEitherMayComeFirst) {
  Bench bench("0-1: Win_create; Win_lock to=0 exclusive; Sendrecv to=next from=prev; Win_unlock to=0");
  bench.make_for_all(2);
  Windows windows(bench.state);
  for (const int thread : {0, 1}) EXPECT_TRUE(waits_in_next(bench, windows, thread));
  const std::vector<Question> questions = bench.questions_of(windows);
  ASSERT_EQ(questions.size(), 2);
  EXPECT_TRUE(windows.take(questions[1].with(0), bench.state));
  EXPECT_FALSE(bench.waits(1));
  EXPECT_FALSE(windows.take(questions[0].with(1), bench.state));
}

}  // namespace
}  // namespace mpirewind::mpi
