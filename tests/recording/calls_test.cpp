#include "tests/recording/recorded.hpp"
#include "traces/describe.hpp"

namespace mpirewind {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using enum Function;

class Calls : public OnBothMpis {
 protected:
  // Every call of a correct program must stand on its own line, and the run must be found in order.
  static Recorded play(const std::string& scene) {
    Recorded run(job_of(GetParam(), 2, {"calls", scene, scratch_path()}));
    EXPECT_EQ(run.result.status, 0);
    for (const Event& event : run.events(0)) {
      const Stack& stack = run.trace.sites[event.call.site];
      EXPECT_THAT(source_line_of(stack.at(0)), HasSubstr(std::string(name_of(event.call.function)) + "("));
      EXPECT_EQ(stack.back().function, "main");
    }
    EXPECT_EQ(complaints_of(run.report()), "");
    return run;
  }
};
MPIREWIND_ON_BOTH_MPIS(Calls);

TEST_P(Calls, MessagesKeepWhatWasAskedApartFromWhatHappened) {
  const Recorded run = play("messages");
  EXPECT_THAT(run.trace.library, ::testing::StartsWith(GetParam() == "mpich" ? "MPICH Version: 4" : "Open MPI v"));
  EXPECT_EQ(run.trace.launcher_status, 0);
  EXPECT_EQ(run.ending(1), Ending{});
  EXPECT_EQ(run.call(0, Buffer_attach).value, 1000);

  const Call receive = run.call(0, Recv);
  EXPECT_EQ(receive.receive.peer, Rank::any);
  EXPECT_EQ(receive.receive.tag, Tag::any);
  EXPECT_TRUE(receive.status_ignored);
  EXPECT_EQ(receive.status, (Status{Rank{1}, Tag{7}, {12}}));
  EXPECT_EQ(run.call(1, Probe).status, (Status{Rank{0}, Tag{9}, {5}}));
  EXPECT_EQ(run.call(0, Mrecv).handle, run.call(0, Mprobe).made);

  const Call any = run.call(0, Waitany);
  EXPECT_THAT(run.list(any.items), ElementsAre(raw(Handle::null), raw(run.call(0, Irecv).request)));
  EXPECT_THAT(run.trace.completions(any), ElementsAre(Completion{1, {Rank{1}, Tag{8}, {16}}}));
  EXPECT_THAT(run.list(run.call(0, Waitall).items),
              ElementsAre(raw(run.call(0, Issend).request), raw(run.call(0, Isend, 1).request),
                          raw(run.call(0, Isend).request)));
  EXPECT_THAT(run.trace.completions(run.call(0, Wait)), ElementsAre(Completion{.cancelled = true}));
}

TEST_P(Calls, CollectivesHoldOnlyTheirSignificantArguments) {
  const Recorded run = play("collectives");
  EXPECT_EQ(run.call(1, Bcast).send.count, 6);
  EXPECT_EQ(run.call(1, Bcast).receive, Side{});

  const Call root = run.call(0, Gatherv);
  EXPECT_TRUE(root.in_place);
  EXPECT_EQ(root.send.count, 1);
  EXPECT_THAT(run.list(root.receive.counts), ElementsAre(1, 2));
  EXPECT_EQ(run.call(1, Gatherv).receive, Side{});

  EXPECT_EQ(run.trace.types[as<TypeId>(run.list(run.call(0, Alltoallw).send.types).at(1))].name, "MPI_DOUBLE");
  EXPECT_EQ(run.call(1, Reduce_scatter).receive.count, 2);
  EXPECT_EQ(run.call(0, Iallreduce).reduction, Reduction::minloc);
  EXPECT_THAT(run.trace.types[run.call(0, Iallreduce).send.type].signature,
              ElementsAre(SignatureRun{"MPI_DOUBLE", {8}}, SignatureRun{"MPI_INT", {4}}));
  EXPECT_THAT(run.list(run.call(0, Neighbor_allgather).send.peers), ElementsAre(raw(Rank::null), 1));
}

TEST_P(Calls, CommunicatorsListTheirMembers) {
  const Recorded run = play("communicators");
  EXPECT_THAT(run.list(run.call(0, Comm_split).items), ElementsAre(1, 0));
  const auto megabytes = ::testing::Gt(1 << 20);
  EXPECT_THAT(run.list(run.call(0, Comm_split).usage), ElementsAre(::testing::Gt(3), megabytes, megabytes, megabytes));
  EXPECT_EQ(run.call(0, Comm_split_type).made, Handle::null);
  EXPECT_THAT(run.list(run.call(1, Comm_split_type).items), ElementsAre(0));
  EXPECT_EQ(run.call(0, Intercomm_create).send.tag, Tag{33});
  EXPECT_EQ(run.call(0, Bcast).root, Rank::root);
  EXPECT_EQ(run.call(0, Intercomm_merge).value, 1);
  EXPECT_EQ(run.call(1, Intercomm_merge).value, 0);
}

TEST_P(Calls, DatatypesHaveBoundsAndSignatures) {
  const Recorded run = play("datatypes");
  EXPECT_EQ(run.trace.types[run.call(0, Sendrecv).send.type],
            (Datatype{"MPI_Type_create_resized", {16}, 0, 40, 8, 16, {{"MPI_INT", {4}, 2}, {"MPI_DOUBLE", {8}, 1}}}));
}

TEST_P(Calls, TheLibrarysOwnCallsStayOut) {
  const Recorded run = play("windows_and_files");
  EXPECT_THAT(run.functions(0), ElementsAre(Init_thread, Comm_group, Group_incl, Win_allocate, Win_post, Win_start, Put,
                                            Win_complete, Win_wait, Win_lock, Win_unlock, Win_free, Group_free,
                                            Group_free, File_open, File_write_at_all, File_close, Finalize));
  EXPECT_THAT(run.list(run.call(0, Win_post).items), ElementsAre(1));
  EXPECT_EQ(run.call(0, Win_lock).value, 1);
}

TEST_P(Calls, WhatMembersMustAgreeOnIsKept) {
  const Recorded run = play("agreements");
  EXPECT_EQ(run.call(0, Comm_get_attr).value, raw(run.call(0, Sendrecv_replace).send.tag));
  EXPECT_EQ(std::ranges::count(run.functions(0), Comm_get_attr), 1);
  EXPECT_EQ(run.call(0, Op_free).handle, run.call(0, Op_create).made);
  EXPECT_THAT(run.list(run.call(0, Cart_create).agreed), ElementsAre(1, 2, 1));
  EXPECT_THAT(run.list(run.call(0, Dist_graph_create_adjacent).receive.peers), ElementsAre(1));
  EXPECT_TRUE(run.call(0, Comm_create).empty_group);
  EXPECT_THAT(run.list(run.call(1, Comm_create).send.peers), ElementsAre(1));
  EXPECT_EQ(run.call(0, Win_create).base, Address::memory);
  EXPECT_EQ(run.call(0, Win_create).value, 64);
  EXPECT_EQ(describe(run.call(0, Win_fence).assertions), "MPI_MODE_NOSTORE|MPI_MODE_NOPRECEDE");
  EXPECT_EQ(run.call(0, Win_lock_all).assertions, Assertions::none());
  EXPECT_EQ(run.call(0, Accumulate).reduction, Reduction::max);
  EXPECT_EQ(run.call(0, Win_flush).send.peer, Rank{1});
  EXPECT_EQ(std::ranges::count(run.functions(0), Win_sync), 1);
}

TEST_P(Calls, ARequestMayFinishOnAnotherThread) {
  const Recorded run = play("threads");
  EXPECT_EQ(run.call(0, Init_thread).value, 3);
  EXPECT_THAT(run.functions(0), ElementsAre(Init_thread, Irecv, Finalize));
  ASSERT_THAT(run.functions(0, 1), ElementsAre(Send, Wait));
  EXPECT_THAT(run.list(run.events(0, 1)[1].call.items), ElementsAre(raw(run.call(0, Irecv).request)));
  EXPECT_LE(run.events(0, 1)[1].timing.end(), run.events(0).back().timing.start);
}

TEST_P(Calls, ALoopIsNotTakenForTheSameWhenItsHandlesChange) {
  const Recorded run = play("same_words");
  for (std::size_t nth = 0; nth < 18; ++nth) {
    const Bytes size{4 * (1 + nth / 6)};
    EXPECT_EQ(run.trace.types[run.call(0, Send, nth).send.type].size, size);
    const std::vector<Completion> wildcard{{0, {Rank{1}, Tag{0}, size}}};
    EXPECT_EQ(run.trace.completions(run.call(0, Wait, nth)), nth % 3 == 2 ? wildcard : std::vector<Completion>());
  }
}

TEST_P(Calls, APersistentRequestStaysTheSameWhenAStartChangesItsHandle) {
  const Recorded run = play("restarts");
  const Handle request = run.call(0, Bsend_init).request;
  EXPECT_THAT(run.list(run.call(0, Start, 2).items), ElementsAre(raw(request)));
  EXPECT_EQ(run.call(0, Request_free).handle, request);
}

TEST_P(Calls, ThreadsThatRaceKeepTheirOwnRequests) {
  const Recorded run(job_of(GetParam(), 1, {"loops", "four_threads", "2000"}));
  ASSERT_THAT(run.trace.threads, SizeIs(5));
  for (std::size_t thread = 1; thread < 5; ++thread) {
    const std::vector<Event> events = run.events(0, thread);
    ASSERT_THAT(events, SizeIs(6000));
    for (std::size_t at = 0; at < events.size(); at += 3) {
      ASSERT_EQ(run.list(events[at + 2].call.items),
                (List{raw(events[at].call.request), raw(events[at + 1].call.request)}));
    }
  }
}

TEST_P(Calls, NewerCallsAreModelled) {
  const Recorded run(job_of(GetParam(), 1, {"calls", "newer_calls"}));
  EXPECT_THAT(run.report().trace.unsupported, testing::IsEmpty());
  EXPECT_EQ(run.call(0, Barrier_init).comm, Handle::world);
  if (GetParam() == "mpich") {
    EXPECT_EQ(run.call(0, Send).send.count, 5'000'000'000);
  }
}

TEST_P(Calls, BadArgumentsAreSurvivedAndKept) {
  const Recorded run(job_of(GetParam(), 1, {"calls", "rejected"}));
  EXPECT_EQ(run.result.status, 0);
  EXPECT_EQ(run.call(0, Send).error, ErrorClass::rank);
  EXPECT_EQ(run.call(0, Send).send.peer, Rank{99});
  EXPECT_TRUE(run.call(0, Ssend).uncommitted);
  EXPECT_EQ(run.call(0, Rsend).error, ErrorClass::count);
  EXPECT_EQ(run.call(0, Bsend).send.type, TypeId::null);
  EXPECT_EQ(run.call(0, Barrier).comm, Handle::null);
  EXPECT_EQ(run.call(0, Isend).request, Handle::none);
  EXPECT_EQ(run.call(0, Waitall).outcome, Outcome::rejected);
  EXPECT_EQ(run.call(0, Bcast).error, ErrorClass::root);
}

TEST_P(Calls, ThoseAfterFinalizeAreKept) {
  for (const auto& [scene, late] : {std::pair{"asks_after_finalize", Comm_rank}, {"sends_after_finalize", Send}}) {
    const Recorded run(job_of(GetParam(), 1, {"calls", scene}));
    EXPECT_THAT(run.functions(0), ElementsAre(Init_thread, Finalize, late));
    EXPECT_NE(run.last_call(0).send.type, TypeId::unknown);
    EXPECT_EQ(gaps_of(run.trace), "");
  }
}

TEST_P(Calls, AProgramMayJumpOutOfItsErrorHandler) {
  const Recorded run(job_of(GetParam(), 1, {"hardships", "jumps_from_error_handler"}));
  EXPECT_THAT(run.functions(0), ElementsAre(Init_thread, Send, Send, Send, Send, Send, Send, Barrier, Finalize));
  EXPECT_EQ(run.call(0, Send, 5).outcome, Outcome::rejected);
}

TEST_P(Calls, ForksAndTheProgramsOwnFaultHandlersLeaveNoMark) {
  for (const char* scene : {"forks", "survives_fault"}) {
    const Recorded run(job_of(GetParam(), 1, {"hardships", scene}));
    EXPECT_EQ(run.result.status, 0) << scene;
    EXPECT_THAT(run.trace.processes, SizeIs(1));
    EXPECT_THAT(run.functions(0), ElementsAre(Init_thread, Barrier, Finalize));
    EXPECT_EQ(run.ending(0), Ending{});
    EXPECT_THAT(run.trace.gaps, IsEmpty());
  }
}

}  // namespace
}  // namespace mpirewind
