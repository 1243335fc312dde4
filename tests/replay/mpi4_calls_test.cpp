#include "tests/support/audited.hpp"
#include "traces/validate.hpp"

namespace mpirewind::audited {
namespace {

using testing::ElementsAre;

std::size_t findings_in(Kind kind, const std::string& text) { return count_of(checked(text), kind); }

const std::string two_collectives = "0-1: Allreduce_init bytes=8 -> sum; Bcast_init bytes=8 -> news\n";
const std::string both_freed = "0-1: Request_free sum; Request_free news";

TEST(PersistentCollectives, MayBeStartedInAnyOrder) {
  EXPECT_THAT(checked(two_collectives + R"(0: repeat 3 { Start sum; Start news; Waitall sum,news }
                                           1: repeat 3 { Start news; Start sum; Waitall sum,news }
                                           )" +
                      both_freed),
              IsClean());
}

TEST(PersistentCollectives, PairUpByTheirRequests) {
  const Report report = checked(two_collectives + R"(0: Start sum; Wait sum; Start news; Wait news
                                                     1: Start news; Wait news; Start sum; Wait sum
                                                     )" +
                                both_freed);
  EXPECT_THAT(the(Kind::deadlock, report).culprits, ElementsAre("0", "1"));
}

TEST(PersistentCollectives, ThatOneMemberDoesNotStartAreOneFindingAtTheStart) {
  const Report report = checked(R"(0-1: Bcast_init bytes=8 @a.c:1 -> r
                                   0: Start r @a.c:2; Wait r @a.c:3
                                   0-1: Request_free r @a.c:4; Finalize @a.c:5)");
  ASSERT_EQ(report.findings.size(), 1) << to_json(report);
  EXPECT_THAT(to_json(report), testing::Not(testing::HasSubstr("MPI_Bcast_init")));
}

TEST(PersistentCollectives, AreInitialisedInOrderAndWithTheSameArguments) {
  const std::string end = "\n0-1: Request_free r";
  EXPECT_EQ(findings_in(Kind::collective_mismatch,
                        "0: Bcast_init bytes=8 -> r; Barrier\n1: Barrier; Bcast_init bytes=8 -> r" + end),
            1);
  EXPECT_EQ(findings_in(Kind::collective_mismatch, "0: Bcast_init bytes=8 -> r\n1: Bcast_init bytes=4 -> r" + end), 1);
  EXPECT_EQ(findings_in(Kind::deadlock, "0: Barrier_init -> r; Ssend to=1\n1: Recv from=0; Barrier_init -> r" + end),
            1);
}

const std::string partitioned_pair = R"(0: Psend_init to=1 bytes=16 partitions=2 -> p
                                        1: Precv_init from=0 bytes=16 partitions=2 -> p
                                        0-1: Start p
                                        )";

TEST(PartitionedMessages, LeaveOnceAllPartitionsAreReady) {
  const std::string end = "\n0-1: Wait p; Request_free p";
  EXPECT_THAT(checked(partitioned_pair + "0: Pready partitions=0; Pready partitions=1" + end), IsClean());
  const Finding hang =
      the(Kind::deadlock, checked(partitioned_pair + "0: Pready partitions=0\n0-1: Wait p -> unfinished"));
  EXPECT_THAT(hang.culprits, ElementsAre("0"));
  EXPECT_THAT(hang.advice, has_line_with("MPI_Pready"));
  EXPECT_EQ(
      findings_in(Kind::call_order, partitioned_pair + "0: Pready_list partitions=0,1; Pready partitions=1" + end), 1);
}

TEST(PartitionedMessages, MatchInTheOrderOfTheirRequestsAndNothingElse) {
  const std::string two = R"(0: Psend_init to=1 bytes=8 partitions=1 -> a; Psend_init to=1 bytes=64 partitions=1 -> b
                             1: Precv_init from=0 bytes=8 partitions=1 -> a; Precv_init from=0 bytes=64 partitions=1 -> b
                             0: Start b; Pready handle=b partitions=0; Start a; Pready handle=a partitions=0
                             1: Start a; Start b
                             0-1: Waitall a,b; Request_free a; Request_free b)";
  EXPECT_THAT(checked(two), IsClean());
  EXPECT_EQ(findings_in(Kind::deadlock,
                        R"(0: Psend_init to=1 partitions=1 -> p; Start p; Pready partitions=0; Wait p -> unfinished
                                        1: Recv from=0 -> unfinished)"),
            1);
}

TEST(PartitionedMessages, AreNotCompleteWithAPartitionUnreadyThoughALibrarySaysSo) {
  const Report report =
      checked(partitioned_pair + "0: Pready partitions=0; Wait p; Request_free p\n1: Wait p -> unfinished");
  EXPECT_THAT(the(Kind::call_order, report).advice, has_line_with("MPI_Pready"));
}

TEST(PartitionedMessages, MustFillTheirBuffers) {
  const Finding misfit =
      the(Kind::truncation, checked(R"(0: Psend_init to=1 bytes=8 partitions=1 -> p; Start p; Pready partitions=0
                                                          1: Precv_init from=0 bytes=16 partitions=2 -> p; Start p
                                                          0-1: Wait p; Request_free p)"));
  EXPECT_THAT(misfit.summary, testing::HasSubstr("8 B to a partitioned receive of rank 1 for 16 B"));
}

TEST(PartitionedMessages, MustFillTheirBuffersWhicheverThreadMarksThem) {
  EXPECT_EQ(findings_in(Kind::truncation, R"(0: Psend_init to=1 bytes=8 partitions=1 -> p; Start p
                                             0.1: Pready handle=p partitions=0
                                             1: Precv_init from=0 bytes=16 partitions=2 -> p; Start p
                                             0-1: Wait p; Request_free p)"),
            1);
}

TEST(PartitionedMessages, WaitForTheirReceivesOnMpichAtAnySize) {
  const std::string sends_first = R"(0-1: Psend_init to=next bytes=8 partitions=1 -> s
                                     0-1: Precv_init from=prev bytes=8 partitions=1 -> r
                                     0-1: Start s; Pready handle=s partitions=0; Wait s; Start r; Wait r
                                     0-1: Request_free s; Request_free r)";
  EXPECT_EQ(count_of(replayed(sends_first, {.library = "mpich-4.0"}), Kind::deadlock), 1);
  EXPECT_EQ(count_of(replayed(sends_first, {.library = "openmpi-5.0"}), Kind::deadlock), 0);
}

TEST(GeneralisedRequests, WaitForTheirOwnProcess) {
  EXPECT_THAT(checked("0: Grequest_start -> g; Grequest_complete; Wait g"), IsClean());
  const Finding hang = the(Kind::deadlock, checked("0: Grequest_start value=1 -> g; Wait g -> unfinished"));
  EXPECT_THAT(hang.advice, has_line_with("MPI_Grequest_complete"));
}

TEST(GeneralisedRequests, MayBeLeftToAThreadThatHasMadeNoCall) {
  const std::string waits = "0: Init_thread level=multiple; Grequest_start value=1 -> g; Wait g -> unfinished";
  EXPECT_EQ(the(Kind::deadlock, checked(waits)).evidence, Evidence::possible);
  EXPECT_EQ(the(Kind::deadlock, checked(waits + "; stopped all-threads-in-mpi")).evidence, Evidence::observed);
}

TEST(NonblockingFlush, WaitsForEarlierMessagesAlone) {
  const std::string start =
      "0: Buffer_attach size=1000; Bsend to=1 tag=1; Buffer_iflush -> f; Bsend to=1 tag=2; Wait f\n"
      "0: Send to=1 tag=3; Buffer_detach\n";
  EXPECT_THAT(checked(start + "1: Recv from=0 tag=1; Recv from=0 tag=3; Recv from=0 tag=2"), IsClean());
  EXPECT_EQ(findings_in(Kind::deadlock, start + "1: Recv from=0 tag=3; Recv from=0 tag=1; Recv from=0 tag=2"), 1);
}

TEST(NonblockingFlush, MayFollowARefusalThatTheProgramHandles) {
  const Report report = checked(R"(0: Buffer_attach size=200; Bsend to=0 bytes=100; Bsend to=0 bytes=100 -> error=buffer
                                   0: Buffer_iflush -> f; Recv from=0; Wait f; Buffer_detach)");
  EXPECT_EQ(count_of(report, Kind::invalid_argument), 0);
  EXPECT_EQ(verdict_of(report), Verdict::pass);
}

TEST(Sessions, MakeCommunicatorsByGroupAndTag) {
  const std::string open = "0-1: Session_init\n";
  const std::string close = "\n0-1: Barrier c; Comm_free c; Session_finalize";
  EXPECT_THAT(checked(open + "0-1: Comm_create_from_group members=0,1 name=a -> c" + close), IsClean());
  EXPECT_THAT(checked(open + R"(0: Intercomm_create_from_groups members=0 remote-members=1 name=a -> c; Send c to=0
                                1: Intercomm_create_from_groups members=1 remote-members=0 name=a -> c; Recv c from=0)" +
                      close),
              IsClean());
  EXPECT_EQ(findings_in(Kind::deadlock, open + R"(0: Comm_create_from_group members=0,1 name=a -> unfinished
                                               1: Comm_create_from_group members=0,1 name=b -> unfinished)"),
            1);
}

TEST(Sessions, MayBeOpenedAgainWhileTheProcessLives) {
  const std::string waiting = R"(0-1: Session_init; Comm_create_from_group members=0,1 name=a -> c
                                 1: Recv c from=0 -> unfinished
                                 0: Comm_free c; Session_finalize)";
  EXPECT_EQ(findings_in(Kind::deadlock, waiting), 1);
  EXPECT_EQ(findings_in(Kind::deadlock, waiting + "; stopped"), 0);
}

TEST(Sessions, MustBeFinalizedBesideTheWorldModel) {
  EXPECT_THAT(the(Kind::call_order, checked("0: Init; Session_init session=0; Finalize")).advice,
              has_line_with("MPI_Session_finalize"));
  EXPECT_THAT(checked("0: Init; Session_init session=0; Finalize; Session_finalize session=0"), IsClean());
}

const std::string two_sessions = R"(0-1: Session_init session=0; Session_init session=1
                                   0-1: Comm_create_from_group session=0 members=0,1 name=a -> a
                                   0-1: Comm_create_from_group session=1 members=0,1 name=b -> b
                                   )";

TEST(Sessions, MustEndInOneOrderUnlessTheyAreDisconnected) {
  const std::string crosswise = R"(
      0: Session_finalize session=0 open=1; Session_finalize session=1
      1: Session_finalize session=1 open=1; Session_finalize session=0)";
  const std::string alike = "\n0-1: Session_finalize session=0 open=1; Session_finalize session=1";
  const std::string freed = two_sessions + "0-1: Comm_free a; Comm_free b";
  EXPECT_THAT(checked(freed + alike), IsClean());
  EXPECT_EQ(findings_in(Kind::deadlock, freed + crosswise), 1);
  EXPECT_THAT(replayed(on_mpich + freed + crosswise), IsClean());
  EXPECT_THAT(checked(two_sessions + "0-1: Comm_disconnect a; Comm_free b" + crosswise), IsClean());
  EXPECT_EQ(findings_in(Kind::deadlock,
                        two_sessions + "0-1: Comm_dup a -> c; Comm_free c; Comm_disconnect a; Comm_free b" + crosswise),
            1);
}

TEST(Sessions, AwaitAllTheirCommunicatorsAtOnce) {
  EXPECT_THAT(checked(R"(0: Session_init session=0; Comm_create_from_group session=0 members=0,1 name=a -> a
                         0: Comm_create_from_group session=0 members=0,1 name=b -> b
                         0: Comm_free a; Comm_free b; Session_finalize session=0
                         1: Session_init session=0; Comm_create_from_group session=0 members=0,1 name=a -> a
                         1: Session_init session=1; Comm_create_from_group session=1 members=0,1 name=b -> b
                         1: Comm_free a; Comm_free b; Session_finalize session=1 open=1; Session_finalize session=0)"),
              IsClean());
}

TEST(Sessions, DoNotAwaitAMemberThatUsesTheWorldModel) {
  EXPECT_THAT(checked(R"(0-1: Init
                         0: Session_init session=0; Comm_create_from_group session=0 members=0,1 name=a -> a
                         1: Comm_create_from_group session=null members=0,1 name=a -> a
                         0-1: Comm_free a
                         0: Session_finalize session=0 open=1
                         0-1: Barrier; Finalize)"),
              IsClean());
}

TEST(Sessions, HaveABufferForTheirOwnCommunicators) {
  const auto with = [](const std::string& buffers, const std::string& between) {
    return on_mpich + two_sessions + "0-1: " + buffers + "; Comm_dup a -> c; Bsend c to=next bytes=100; " + between +
           "Recv c from=prev; Comm_free c; Comm_free a; Comm_free b\n"
           "0-1: Session_finalize session=0 open=1; Session_finalize session=1";
  };
  const std::string roomy = "Session_attach_buffer session=0 size=196; Buffer_attach size=1";
  EXPECT_THAT(checked(with(roomy, "Buffer_flush; Session_flush_buffer session=1; ")), IsClean());
  EXPECT_EQ(findings_in(Kind::deadlock, with(roomy, "Session_flush_buffer session=0; ")), 1);
  EXPECT_EQ(findings_in(Kind::exhaustion, with("Session_attach_buffer session=0 size=195; Buffer_attach size=1kB", "")),
            1);
  EXPECT_EQ(findings_in(Kind::exhaustion, with("Session_attach_buffer session=1 size=1kB", "")), 1);
  EXPECT_THAT(checked(with("Session_attach_buffer session=1 size=1; Buffer_attach size=1kB", "")), IsClean());
}

TEST(RootedCalls, AreCountedOnTheirCommunicator) {
  const auto hangs_after = [](const std::string& earlier) {
    const std::string text = "0-1: " + earlier + "\n0: Bcast bytes=8; Ssend to=1\n1: Recv from=0; Bcast bytes=8";
    return count_of(replayed(text, {.library = "mpich-5.0", .ranks_per_node = 2}), Kind::deadlock) > 0;
  };
  EXPECT_FALSE(hangs_after("repeat 3 { Bcast bytes=8 }; Barrier; Bcast bytes=0"));
  EXPECT_TRUE(hangs_after("repeat 4 { Bcast bytes=8 }"));
  EXPECT_FALSE(hangs_after("repeat 5 { Bcast bytes=8 }"));
  EXPECT_TRUE(hangs_after("repeat 5 { Reduce bytes=8 }"));
  EXPECT_FALSE(hangs_after("Comm_dup -> c; repeat 4 { Bcast c bytes=8 }; Comm_free c"));
}

TEST(EarlierTraces, KeepTheirCallsWithoutArgumentsAsUnsupported) {
  Trace trace = parse_text_trace(R"(0-1: Allreduce_init -> r; Start r; Wait r; Request_free r
                                   0-1: Psend_init -> p; Start p; Pready; Wait p; Request_free p
                                   0-1: Grequest_start -> g; Wait g; Comm_create_from_group -> c; Comm_free c)");
  validate(trace);
  const Report report = check_report(trace, {});
  EXPECT_THAT(report.trace.unsupported, ElementsAre("MPI_Allreduce_init", "MPI_Comm_create_from_group",
                                                    "MPI_Grequest_start", "MPI_Pready", "MPI_Psend_init"));
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
}

}  // namespace
}  // namespace mpirewind::audited
