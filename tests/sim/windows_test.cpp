#include <gmock/gmock.h>

#include "sim/mpi/epochs.hpp"
#include "sim/mpi/locks.hpp"
#include "tests/sim/bench.hpp"

namespace mpirewind::mpi {
namespace {

using testing::ElementsAre;
using testing::Field;

// Whether the thread's next call has to wait.
bool waits_in_epoch(Bench& bench, Epochs& epochs, int thread) {
  const Step step = bench.next(thread);
  epochs.synchronise(step, bench.membership(step), bench.matching, bench.state, bench);
  return bench.waits(thread);
}

bool waits_for_lock(Bench& bench, Locks& locks, int thread) {
  const Step step = bench.next(thread);
  locks.lock(step, bench.membership(step), bench.state, bench);
  return bench.waits(thread);
}

void unlock_next(Bench& bench, Locks& locks, int thread) {
  const Step step = bench.next(thread);
  locks.unlock(step, bench.membership(step).comm, bench.state, bench);
}

TEST(Epochs, AStartWaitsForThePostAndAWaitForTheComplete) {
  Bench bench("0-1: Win_create\n0: Win_start group=1; Win_complete\n1: Win_post group=0; Win_wait");
  bench.make_for_all(2);
  Epochs epochs;
  EXPECT_TRUE(waits_in_epoch(bench, epochs, 0));
  EXPECT_FALSE(waits_in_epoch(bench, epochs, 1));
  EXPECT_FALSE(bench.waits(0));
  EXPECT_EQ(epochs.count_open(process(0)), 1);
  EXPECT_TRUE(waits_in_epoch(bench, epochs, 1));
  EXPECT_FALSE(waits_in_epoch(bench, epochs, 0));
  EXPECT_FALSE(bench.waits(1));
  EXPECT_EQ(epochs.count_open(process(0)), 0);
}

TEST(Epochs, AStartUnderNocheckWaitsForNobody) {
  Bench bench("0-1: Win_create\n0: Win_start group=1 nocheck");
  bench.make_for_all(2);
  Epochs epochs;
  EXPECT_FALSE(waits_in_epoch(bench, epochs, 0));
}

TEST(Locks, AnExclusiveLockWaitsForEveryHolderOfItsTarget) {
  Bench bench(R"(0-3: Win_create
                 0: Win_lock to=0; Win_unlock to=0
                 1: Win_lock_all; Win_unlock_all
                 2: Win_lock to=0 exclusive; Win_unlock to=0
                 3: Win_lock to=1; Win_unlock to=1)");
  bench.make_for_all(4);
  Locks locks;
  for (const int thread : {0, 1, 3}) EXPECT_FALSE(waits_for_lock(bench, locks, thread));
  EXPECT_TRUE(waits_for_lock(bench, locks, 2));
  EXPECT_THAT(locks.in_the_way_of(as<ThreadId>(2), bench.state),
              ElementsAre(Field(&Operation::peer, process(0)), Field(&Operation::peer, process(1))));
  unlock_next(bench, locks, 0);
  EXPECT_EQ(locks.in_the_way_of(as<ThreadId>(2), bench.state).size(), 1);
  unlock_next(bench, locks, 1);
  EXPECT_FALSE(bench.waits(2));
  EXPECT_EQ(locks.count_open(process(1)), 0);
}

TEST(Locks, WhereTheOrderMattersEitherMayComeFirst) {
  Bench bench("0-1: Win_create; Win_lock to=0 exclusive; Sendrecv to=next from=prev; Win_unlock to=0");
  bench.make_for_all(2);
  Locks locks;
  for (const int thread : {0, 1}) EXPECT_TRUE(waits_for_lock(bench, locks, thread));
  const std::vector<OpenQuestion> questions = bench.questions_of(locks);
  ASSERT_EQ(questions.size(), 2);
  EXPECT_TRUE(locks.take(questions[1].with(0), bench.state, bench));
  EXPECT_FALSE(bench.waits(1));
  EXPECT_FALSE(locks.take(questions[0].with(1), bench.state, bench));
}

}  // namespace
}  // namespace mpirewind::mpi
