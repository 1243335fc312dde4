#include "sim/mpi/requests.hpp"

#include <gmock/gmock.h>

#include "sim/mpi/persistent_requests.hpp"
#include "sim/mpi/start_order.hpp"
#include "sim/mpi/thread_order.hpp"
#include "tests/sim/bench.hpp"

namespace mpirewind::mpi {
namespace {

using testing::ElementsAre;

// Takes thread 0 through a nonblocking call.
OperationId start_request(Bench& bench, Requests& requests) {
  const Step step = bench.next(0);
  const OperationId id = bench.start(step);
  requests.hand_over(step, bench.state, id);
  return id;
}

TEST(Requests, WaitallWaitsForAllAndFreesThem) {
  Bench bench("0: Irecv from=1; Irecv from=2; Waitall\n1-2: Send to=0");
  Requests requests(bench.trace);
  start_request(bench, requests);
  start_request(bench, requests);
  EXPECT_FALSE(bench.waits(0));
  const Step wait = bench.next(0);
  requests.begin_completion(wait, bench.matching, bench.state);
  bench.start(1);
  EXPECT_TRUE(bench.waits(0));
  bench.start(2);
  EXPECT_FALSE(bench.waits(0));
  EXPECT_EQ(requests.count_active(process(0)), 2);
  requests.end_call(wait, bench.state);
  EXPECT_EQ(requests.count_active(process(0)), 0);
}

TEST(Requests, WaitanyMayReturnAnotherRequestThanWhenRecorded) {
  Bench bench("0: Irecv from=1 -> a; Irecv from=2 -> b; Waitany a,b -> a; Barrier; Wait b\n1-2: Send to=0; Barrier");
  Requests requests(bench.trace);
  const OperationId first = start_request(bench, requests);
  const OperationId second = start_request(bench, requests);
  const Step wait = bench.next(0);
  requests.begin_completion(wait, bench.matching, bench.state);
  bench.start(2);
  EXPECT_FALSE(requests.pick(wait.event.thread, bench.state));
  bench.block(0);

  const Question question = bench.questions_of(requests).at(0);
  EXPECT_THAT(answers_to(question), ElementsAre(1));
  EXPECT_EQ(question.recorded, 0);
  EXPECT_THAT(requests.needed_by(wait.event.thread, bench.state), ElementsAre(first));
  EXPECT_FALSE(requests.take(question.with(0), bench.state));
  EXPECT_TRUE(requests.take(question.with(1), bench.state));
  EXPECT_THAT(requests.returned_by(wait.event.thread, bench.state), ElementsAre(second));

  // The handle that the trace goes on with names the request that is left.
  requests.end_call(wait, bench.state);
  EXPECT_EQ(requests.find(process(0), as<Handle>(bench.trace.lists[wait.call.items][1]))->operation, first);
  EXPECT_FALSE(bench.state.anomalies.matches_as_recorded());
}

TEST(Requests, AFreedSendIsStillDelivered) {
  Bench bench("0: Isend to=1 -> r; Request_free r\n1: Recv from=0");
  Requests requests(bench.trace);
  start_request(bench, requests);
  requests.free(bench.next(0), bench.state);
  EXPECT_EQ(requests.count_active(process(0)), 0);
  EXPECT_TRUE(bench.is_complete(bench.start(1)));
}

TEST(Requests, APersistentOneOutlivesItsCompletion) {
  Bench bench("0: Send_init to=1 -> r; Start r; Wait r\n1: Recv from=0");
  Requests requests(bench.trace);
  const Step init = bench.next(0);
  PersistentRequests persistent(bench.trace);
  Collectives collectives;
  persistent.make_message(init, bench.message(init).value(), requests, bench.state);
  const OperationId receive = bench.start(1);
  EXPECT_FALSE(bench.is_complete(receive));
  persistent.start(bench.next(0), 0, 0, requests, bench.matching, collectives, bench.state);
  EXPECT_TRUE(bench.is_complete(receive));
  const Step wait = bench.next(0);
  requests.begin_completion(wait, bench.matching, bench.state);
  requests.end_call(wait, bench.state);
  const Request* request = requests.find(process(0), init.call.request);
  ASSERT_NE(request, nullptr);
  EXPECT_FALSE(request->is_active());
}

TEST(StartOrder, RivalsMayStartInAnyOrder) {
  Bench bench(R"(0: Send_init to=1 bytes=8 -> a; Send_init to=2 -> b; Send_init to=1 bytes=16 -> c
                 0: Startall a,b,c; Waitall a,b,c
                 1: repeat 2 { Recv from=0 }
                 2: Recv from=0)");
  for (int init = 0; init < 3; ++init) bench.next(0);
  const EventRef event = bench.next(0).event;
  StartOrder order;
  order.begin(event, bench.program);
  EXPECT_TRUE(order.holds_back(event.thread, 0));
  EXPECT_FALSE(order.holds_back(event.thread, 1));
  EXPECT_FALSE(order.next(event.thread, bench.state));
  bench.block(0);

  const Question question = bench.questions_of(order).at(0);
  EXPECT_THAT(answers_to(question), ElementsAre(0, 1));
  EXPECT_FALSE(order.take(question.with(2), bench.state));
  EXPECT_TRUE(order.take(question.with(1), bench.state));
  EXPECT_EQ(order.next(event.thread, bench.state).value().part, 2);
  EXPECT_EQ(order.next(event.thread, bench.state).value().part, 0);
  EXPECT_FALSE(order.has_unstarted(event.thread));
}

TEST(Requests, AReplyFollowsTheSenderThatWasMet) {
  Bench bench(R"(0: Recv from=any @m.c:1 -> from=1; Send to=1 @m.c:2; Recv from=any @m.c:1 -> from=2; Send to=2 @m.c:2
                 1-2: Send to=0; Recv from=0)");
  const Step step = bench.next(0);
  const OperationId receive = bench.start(step);
  bench.start(2);
  ASSERT_TRUE(bench.matching.take({Freedom::sender, step.event, 0, 2}, bench.state));
  Requests requests(bench.trace);
  requests.hand_over(step, bench.state, receive);
  requests.end_call(step, bench.state);
  EXPECT_EQ(bench.state.anomalies.fidelity(), Fidelity::changed);

  const Step reply = bench.next(0);
  Call call = reply.call;
  requests.rebind(reply.event, call, bench.program);
  EXPECT_EQ(call.send.peer, as<Rank>(2));
}

TEST(ThreadOrder, ACallKeepsItsRecordedPlaceUnlessItOvertakes) {
  Bench bench("0: Init_thread level=multiple; Send to=null took=1ms\n0.1: Send to=null");
  const ThreadId late = bench.trace.processes[0].threads.at(1);
  const Requests requests(bench.trace);
  ThreadOrder order(bench.state);
  bench.state[late].phase = Phase::awaiting_turn;
  EXPECT_FALSE(order.overtake(late, requests, bench.state));  // not before MPI_Init_thread has returned

  order.update(bench.next(0).event.thread, bench.state);
  EXPECT_FALSE(order.may_enter(late, bench.state));
  EXPECT_TRUE(order.overtake(late, requests, bench.state));
  EXPECT_TRUE(order.may_enter(late, bench.state));
  EXPECT_EQ(bench.state.anomalies.fidelity(), Fidelity::changed);
}

}  // namespace
}  // namespace mpirewind::mpi
