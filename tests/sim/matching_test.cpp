#include "sim/mpi/matching.hpp"

#include <gmock/gmock.h>

#include "tests/sim/bench.hpp"

namespace mpirewind::mpi {
namespace {

using testing::ElementsAre;

TEST(Matching, MessagesOfOneSenderDoNotOvertake) {
  Bench bench("0: Isend to=1 tag=1; Isend to=1 tag=2\n1: Recv from=0 tag=any -> tag=1");
  const OperationId first = bench.start(0);
  const OperationId second = bench.start(0);
  EXPECT_EQ(bench.state[bench.start(1)].tag, as<Tag>(1));
  EXPECT_TRUE(bench.is_complete(first));
  EXPECT_FALSE(bench.is_complete(second));
}

TEST(Matching, AMessageGoesToTheOldestReceiveThatAcceptsIt) {
  Bench bench("0: Send to=1\n1: Irecv from=0 tag=5; Irecv from=0; Irecv from=0");
  const std::vector receives{bench.start(1), bench.start(1), bench.start(1)};
  bench.start(0);
  EXPECT_FALSE(bench.is_complete(receives[0]));
  EXPECT_TRUE(bench.is_complete(receives[1]));
  EXPECT_FALSE(bench.is_complete(receives[2]));
}

TEST(Matching, AnOpenWildcardHoldsBackLaterReceives) {
  Bench bench("0: Irecv from=any -> r; Recv from=1; Wait r -> from=2\n1-2: Send to=0");
  const OperationId wildcard = bench.start(0);
  const OperationId named = bench.start(0);
  bench.start(1);
  EXPECT_FALSE(bench.is_complete(named));

  const Question question = bench.questions_of(bench.matching).at(0);
  EXPECT_THAT(answers_to(question), ElementsAre(1));
  EXPECT_EQ(question.recorded, 2);
  EXPECT_THAT(bench.matching.later_sources(question, bench.state), ElementsAre(process(0), process(2)));
  EXPECT_EQ(recorded_peer(bench.state[wildcard], bench.state), process(2));
  EXPECT_FALSE(bench.matching.take(question.with(2), bench.state));

  bench.start(2);
  EXPECT_TRUE(bench.matching.take(question.with(2), bench.state));
  bench.matching.settle(bench.state);
  EXPECT_TRUE(bench.is_complete(wildcard) && bench.is_complete(named));
  EXPECT_TRUE(bench.state.anomalies.matches_as_recorded());
}

TEST(Matching, AProbeLeavesItsMessage) {
  Bench bench("0: Send to=1\n1: Probe from=0 -> from=0");
  const OperationId send = bench.start(0);
  EXPECT_TRUE(bench.is_complete(bench.start(1)));
  EXPECT_FALSE(bench.is_complete(send));
  EXPECT_EQ(bench.matching.unexpected_at(process(1)).size(), 1);
}

TEST(Matching, AMatchedProbeTakesItsMessageButMovesNoData) {
  Bench bench("0: Send to=1\n1: Mprobe from=0 -> m from=0; Mrecv m");
  const OperationId send = bench.start(0);
  const OperationId receive = bench.start(1);
  EXPECT_TRUE(bench.matching.unexpected_at(process(1)).empty());
  EXPECT_FALSE(bench.is_complete(send));
  Matching::receive_claimed(receive, bench.next(1), bench.state);
  EXPECT_TRUE(bench.is_complete(send));
}

TEST(Matching, OnlyASynchronousSendCannotBeBuffered) {
  Bench bench("0: Issend to=1; Isend to=1; Isend to=1\n1: Barrier");
  bench.departure.buffered = true;
  const OperationId synchronous = bench.start(0);
  EXPECT_FALSE(bench.is_complete(synchronous));
  EXPECT_EQ(bench.matching.relaxation_of(bench.state[synchronous], bench.state), std::nullopt);
  EXPECT_TRUE(bench.is_complete(bench.start(0)));
  bench.departure.buffered = false;
  const OperationId standard = bench.start(0);
  EXPECT_EQ(bench.matching.relaxation_of(bench.state[standard], bench.state), Freedom::buffer);
}

TEST(Matching, AReceiveCompletesOnlyOnceItsDataHasArrived) {
  Bench bench("0: Send to=1\n1: Recv from=0");
  bench.departure.arrived = false;
  const OperationId send = bench.start(0);
  const OperationId receive = bench.start(1);
  EXPECT_FALSE(bench.is_complete(receive));
  bench.matching.deliver(send, bench.state);
  EXPECT_TRUE(bench.is_complete(send) && bench.is_complete(receive));
}

TEST(Matching, TheNullProcessAnswersAtOnce) {
  Bench bench("0: Recv from=null");
  EXPECT_TRUE(bench.is_complete(bench.start(0)));
}

TEST(Matching, ARankOrTagThatNoLibraryTakesIsNotValid) {
  Bench bench("0: Send to=0; Send to=1; Send to=0 tag=-5; Send to=null tag=-5");
  for (const bool valid : {true, false, false, true}) EXPECT_EQ(bench.message(bench.next(0)).has_value(), valid);
}

TEST(Matching, NotesTruncationsAndWrongTypesOncePerPairOfSites) {
  Bench bench(R"(0: repeat 2 { Isend to=1 bytes=16 @a.c:1 }; Isend to=1 type=int @a.c:2
                 1: repeat 2 { Recv from=0 bytes=8 @a.c:3 }; Recv from=0 type=float @a.c:4)");
  for (const int thread : {0, 1, 0, 1, 0, 1}) bench.start(thread);
  EXPECT_THAT(bench.state.anomalies.violations(),
              ElementsAre(testing::Field(&Violation::kind, Violation::Kind::truncation),
                          testing::Field(&Violation::kind, Violation::Kind::wrong_type)));
}

TEST(Matching, ACancelSucceedsOnlyIfItDidWhenRecorded) {
  Bench bench("0: Irecv from=1 -> a; Irecv from=1 -> b; Cancel a; Cancel b; Waitall a,b -> a cancelled\n1: Send to=0");
  const OperationId cancelled = bench.start(0);
  const OperationId served = bench.start(0);
  for (const OperationId receive : {cancelled, served}) bench.matching.cancel(ThreadId{0}, receive, bench.state);
  EXPECT_TRUE(bench.is_complete(cancelled));
  EXPECT_FALSE(bench.is_complete(served));
}

TEST(Matching, ADetachWaitsForTheMessagesInTheBuffer) {
  Bench bench("0: Buffer_attach size=1MB; Bsend to=1; Buffer_detach\n1: Recv from=0");
  bench.matching.attach_buffer(bench.next(0), bench.state);
  EXPECT_TRUE(bench.is_complete(bench.start(0)));
  bench.matching.detach_buffer(bench.next(0), bench.state);
  EXPECT_TRUE(bench.waits(0));
  bench.start(1);
  EXPECT_FALSE(bench.waits(0));
}

TEST(State, AnOperationLivesWhileItIsHeldOrPending) {
  Bench bench("0: Barrier");
  const auto add = [&] { return bench.state.add({}, {as<ThreadId>(0), 0}); };
  const OperationId freed = add();
  bench.state[freed].pending = true;
  bench.state.release(freed);
  EXPECT_NE(add(), freed);
  bench.state.finish(freed);
  EXPECT_EQ(add(), freed);
}

TEST(State, AThreadWakesWhenAllThatItAwaitsIsComplete) {
  Bench bench("0: Barrier");
  const Step step = bench.next(0);
  const std::vector both{bench.state.add({}, step.event), bench.state.add({}, step.event)};
  for (const OperationId id : {both[0], both[0], both[1]}) bench.state.await(step.event.thread, id);
  bench.block(0);
  bench.state.complete(both[0]);
  EXPECT_EQ(bench.state[step.event.thread].phase, Phase::blocked);
  bench.state.complete(both[1]);
  EXPECT_EQ(bench.state[step.event.thread].phase, Phase::ready);
}

TEST(Freedoms, KeepTheNamesThatWitnessFilesUse) {
  using enum Freedom;
  const std::vector<std::pair<std::string_view, Freedom>> stored{
      {"sender", sender}, {"request", request}, {"client", client}, {"buffer", buffer},
      {"leave", leave},   {"lock", lock},       {"start", start}};
  for (const auto& [name, freedom] : stored) EXPECT_EQ(find_freedom(name), freedom);
  EXPECT_EQ(find_freedom("Sender"), std::nullopt);
}

}  // namespace
}  // namespace mpirewind::mpi
