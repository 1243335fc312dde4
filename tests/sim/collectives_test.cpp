#include "sim/mpi/collectives.hpp"

#include <gmock/gmock.h>

#include "tests/sim/bench.hpp"

namespace mpirewind::mpi {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

OperationId enter_next(Bench& bench, Collectives& collectives, int thread) {
  const Step step = bench.next(thread);
  return collectives.enter(step, bench.state.comms.enter_collective(step).value(), step.event, 0, bench.state);
}

TEST(Collectives, NobodyLeavesABarrierBeforeAllHaveEntered) {
  Bench bench("0-1: Barrier");
  Collectives collectives;
  const OperationId first = enter_next(bench, collectives, 0);
  EXPECT_FALSE(bench.is_complete(first));
  EXPECT_EQ(collectives.relaxation_of(bench.state[first], bench.state), std::nullopt);
  enter_next(bench, collectives, 1);
  EXPECT_TRUE(bench.is_complete(first));
  EXPECT_THAT(collectives.open(), IsEmpty());
}

TEST(Collectives, AMemberMayLeaveABroadcastOnceTheRootHasEntered) {
  Bench bench("0-2: Bcast root=0");
  Collectives collectives;
  const OperationId leaf = enter_next(bench, collectives, 1);
  EXPECT_EQ(collectives.relaxation_of(bench.state[leaf], bench.state), std::nullopt);
  enter_next(bench, collectives, 0);
  EXPECT_EQ(collectives.relaxation_of(bench.state[leaf], bench.state), Freedom::leave);
}

TEST(Collectives, CallsBelongTogetherByTheirOrder) {
  Bench bench("0-1: Ibarrier; Ibcast; Waitall");
  Collectives collectives;
  const OperationId barrier = enter_next(bench, collectives, 0);
  const OperationId broadcast = enter_next(bench, collectives, 0);
  enter_next(bench, collectives, 1);
  EXPECT_TRUE(bench.is_complete(barrier));
  EXPECT_FALSE(bench.is_complete(broadcast));
}

TEST(Collectives, NobodyLeavesAfterAMismatch) {
  const std::vector<std::pair<std::string_view, Disagreement>> cases{
      {"0: Barrier\n1: Bcast", Disagreement::operation},
      {"0-1: Bcast root=rank", Disagreement::root},
      {"0: Allreduce op=min\n1: Allreduce op=max", Disagreement::reduction},
      {"0: Bcast bytes=8\n1: Bcast bytes=16", Disagreement::size},
      {"0: Allgatherv counts=1,2 type=int\n1: Allgatherv counts=1,3 type=int", Disagreement::size}};
  for (const auto& [text, about] : cases) {
    Bench bench(text);
    Collectives collectives;
    const OperationId first = enter_next(bench, collectives, 0);
    enter_next(bench, collectives, 1);
    EXPECT_THAT(bench.state.anomalies.mismatches(), ElementsAre(Field(&Mismatch::about, about))) << text;
    EXPECT_FALSE(bench.is_complete(first)) << text;
  }
}

TEST(Collectives, ConductedMembersLeaveOnlyWhenDismissed) {
  Bench bench("0-1: Barrier");
  bench.conducts = true;
  Collectives collectives;
  const OperationId first = enter_next(bench, collectives, 0);
  const OperationId second = enter_next(bench, collectives, 1);
  collectives.dismiss(collectives.open().at(0), 1, bench.state);
  EXPECT_FALSE(bench.is_complete(first));
  EXPECT_TRUE(bench.is_complete(second));
}

TEST(Communicators, MembersOfASplitFindTheSameOneOnTheirOwn) {
  Bench bench("0,2: Comm_split members=2,0 -> c; Barrier c\n1: Comm_split members=1 -> c; Barrier c");
  bench.make_for_all(3);
  const std::vector members{bench.membership(bench.next(0)), bench.membership(bench.next(1)),
                            bench.membership(bench.next(2))};
  EXPECT_EQ(members[0].comm, members[2].comm);
  EXPECT_NE(members[0].comm, members[1].comm);
  EXPECT_EQ(members[0].member, 1);
  EXPECT_THAT(bench.state[members[0].comm].members, ElementsAre(process(2), process(0)));
}

TEST(Communicators, ADuplicateIsAnotherOneAndEndsWithItsHandle) {
  Bench bench("0: Comm_dup -> c; Barrier c");
  bench.make_for_all(1);
  const Step barrier = bench.next(0);
  EXPECT_NE(bench.membership(barrier).comm, bench.state.comms.membership(process(0), Handle::world).comm);
  EXPECT_TRUE(bench.state.comms.enter_collective(barrier));
  bench.state.comms.free(barrier);
  EXPECT_FALSE(bench.state.comms.enter_collective(barrier));
}

TEST(Communicators, CreatingFromAGroupNeedsThatGroupAlone) {
  Bench bench("0,2: Comm_create_group members=0,2\n1: Barrier self");
  const CollectivePlace place = bench.state.comms.enter_collective(bench.next(2)).value();
  EXPECT_THAT(bench.state[place.comm].members, ElementsAre(process(0), process(2)));
  EXPECT_EQ(bench.state.comms.enter_collective(bench.next(0)).value().comm, place.comm);
}

const Communicator& made_by(const Bench& bench, int thread) {
  return bench
      .state[bench.state.comms.membership(process(thread), bench.state.call_of(as<ThreadId>(thread)).made).comm];
}

TEST(Connections, TwoLeadersThatNameEachOtherMakeAnIntercommunicator) {
  Bench bench("0-1: Intercomm_create self leader=0 bridge=world to=next");
  Collectives collectives;
  enter_next(bench, collectives, 1);
  EXPECT_TRUE(collectives.has_waiting_side());
  enter_next(bench, collectives, 0);
  EXPECT_TRUE(made_by(bench, 0).is_inter());
  EXPECT_THAT(made_by(bench, 1).members, ElementsAre(process(0), process(1)));
  EXPECT_THAT(collectives.open(), IsEmpty());
}

TEST(Connections, AnAcceptMayTakeAnyClientOfItsPort) {
  Bench bench("0: Open_port port=p; repeat 2 { Comm_accept self port=p }\n1-2: Comm_connect self port=p");
  Collectives collectives;
  collectives.open_port(bench.next(0));
  for (const int thread : {0, 1, 2}) enter_next(bench, collectives, thread);
  const Question question = bench.questions_of(collectives).at(0);
  EXPECT_THAT(answers_to(question), ElementsAre(1, 2));
  EXPECT_EQ(question.recorded, 1);
  EXPECT_TRUE(collectives.take(question.with(2), bench.state));
  EXPECT_THAT(made_by(bench, 0).members, ElementsAre(process(0), process(2)));
  EXPECT_TRUE(collectives.has_waiting_side());
  EXPECT_FALSE(bench.state.anomalies.matches_as_recorded());
}

TEST(Connections, ASpawnStartsItsJob) {
  Bench bench("0: Comm_spawn\n1:0: Comm_get_parent");
  Collectives collectives;
  EXPECT_EQ(bench.state[as<ThreadId>(1)].phase, Phase::unspawned);
  enter_next(bench, collectives, 0);
  EXPECT_EQ(bench.state[as<ThreadId>(1)].phase, Phase::ready);
  bench.state.comms.get_parent(bench.next(1));
  EXPECT_EQ(made_by(bench, 1).key, made_by(bench, 0).key);
}

}  // namespace
}  // namespace mpirewind::mpi
