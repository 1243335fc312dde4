#include "tests/support/checking.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(PostMortem, TellsCulpritsFromThoseWhoWaitForThem) {
  const Report report = check_text(R"(
    0: Recv from=1 @a.c:1 -> unfinished
    1: Recv from=0 @a.c:1 -> unfinished
    2-5: Barrier @a.c:9 -> unfinished)");
  ASSERT_THAT(outline(report), ElementsAre("deadlock observed 0,1"));
  EXPECT_EQ(report.findings[0].blame, Blame::application);
  EXPECT_EQ(report.findings[0].sites.size(), 6U);
  EXPECT_TRUE(report.findings[0].sites.back().victim);
}

TEST(PostMortem, BlamesTheRankThatFinishedWithoutSending) {
  EXPECT_THAT(outline_of("0: Recv from=1 -> unfinished\n1: Finalize -> unfinished"),
              ElementsAre("deadlock observed 1"));
}

TEST(PostMortem, ACycleThroughAWildcardThatOthersCanServeIsNoDeadlock) {
  EXPECT_TRUE(is_inconclusive_without_findings(check_text(R"(
    0: Recv from=any -> unfinished
    1: Recv from=0 -> unfinished
    2: stopped quiet=60s working)")));
}

TEST(PostMortem, WaitanyNeedsOneRequestAndWaitallNeedsAll) {
  const std::string others = "\n1: Recv from=0 -> unfinished\n2: stopped quiet=60s working";
  const std::string posts = "0: Irecv from=1 -> a; Irecv from=2 -> b; ";
  EXPECT_TRUE(is_inconclusive_without_findings(check_text(posts + "Waitany a,b -> unfinished" + others)));
  EXPECT_THAT(outline_of(posts + "Waitall a,b -> unfinished" + others), ElementsAre("deadlock observed 0,1"));
}

TEST(PostMortem, CallsThatMatchAndDoNotCompleteAreTheLibrarysStall) {
  const Report report = check_text("0: Send to=1 bytes=1MB -> unfinished\n1: Recv from=0 -> unfinished");
  ASSERT_THAT(outline(report), ElementsAre("stall observed 0,1"));
  EXPECT_EQ(report.findings[0].blame, Blame::library);
}

TEST(PostMortem, AnEpochGetsTimeForItsTransfers) {
  const auto fence_after = [](const std::string& gets) {
    return check_text("0-1: Win_create; Win_fence; repeat " + gets +
                      " { Get to=next }; Win_fence -> unfinished; stopped quiet=3s");
  };
  EXPECT_THAT(outline(fence_after("10")), ElementsAre("stall observed 0,1"));
  EXPECT_TRUE(is_inconclusive_without_findings(fence_after("10000")));
}

TEST(PostMortem, AWildcardThatTookTheWrongMessageIsNotBlamedOnTheLibrary) {
  const Report report = check_text(R"(
    0: Irecv from=any -> a; Irecv from=2 -> b; Waitall a,b -> unfinished
    1,2: Send to=0; Finalize -> unfinished)");
  EXPECT_THAT(outline(report), Contains("deadlock observed 2"));
  for (const Finding& finding : report.findings) EXPECT_EQ(finding.blame, Blame::application);
}

TEST(PostMortem, AWildcardThatDiedOfTruncationTookTheLongMessage) {
  EXPECT_THAT(outline_of(R"(
    0: Recv from=any bytes=8 -> error=truncate; exited 1
    1: Isend to=0 bytes=8; Wait -> unfinished
    2: Isend to=0 bytes=64; Wait -> unfinished
    1-2: stopped quiet=1ms)"),
              ElementsAre("truncation observed 0,2"));
}

TEST(PostMortem, ANeighbourThatOnlyOneSideListsIsTheApplicationsMismatch) {
  EXPECT_THAT(outline_of(R"(
    0: Neighbor_allgather send-neighbours=1 recv-neighbours=1,2 -> unfinished
    1: Neighbor_allgather send-neighbours=0,2 recv-neighbours=0,2
    2: Neighbor_allgather send-neighbours=1 recv-neighbours=1)"),
              ElementsAre("collective-mismatch observed 0,2"));
}

TEST(PostMortem, ASlowJobShowsWhereEachRankWas) {
  const Report report =
      check_text("0-1: Barrier @a.c:3\n0: Recv from=1 @a.c:4 -> unfinished\n1: stopped quiet=60s working");
  EXPECT_THAT(report.notes, testing::IsSupersetOf({"last seen outside MPI, after MPI_Barrier at a.c:3: rank 1",
                                                   "last seen in MPI_Recv at a.c:4: rank 0"}));
}

TEST(PostMortem, AnIdleRankStallsAndABusyOneIsOnlySlow) {
  EXPECT_THAT(outline_of("0: Recv from=1 -> unfinished\n1: stopped quiet=60s"), ElementsAre("stall observed 1"));
  EXPECT_TRUE(
      is_inconclusive_without_findings(check_text("0: Recv from=1 -> unfinished\n1: stopped quiet=60s working")));
}

TEST(PostMortem, AJobKilledInMidStrideIsNotHung) {
  EXPECT_TRUE(is_inconclusive_without_findings(check_text(R"(
    0: Send to=1 -> unfinished; stopped quiet=1ms
    1: Recv from=0 -> unfinished; stopped quiet=1ms)")));
}

TEST(PostMortem, NobodyIsDeadlockedOnAProcessWhoseLogIsLost) {
  EXPECT_TRUE(is_inconclusive_without_findings(check_text("0: Recv from=1 -> unfinished\n1: unknown")));
}

TEST(PostMortem, ACrashIsReportedInPlaceOfTheWaitsThatItCauses) {
  const Report report = check_text("0: Recv from=1 -> unfinished\n1: signalled SIGSEGV @solve.c:12");
  ASSERT_THAT(outline(report), ElementsAre("crash observed 1"));
  EXPECT_EQ(report.findings[0].blame, Blame::unknown);
}

TEST(PostMortem, SendsThatAnothersCrashCaughtInFlightWereNotSeenToDeadlock) {
  EXPECT_THAT(outline_of("0: Send to=1 -> unfinished\n1: Send to=0 -> unfinished\n0-1: stopped quiet=1ms\n2: vanished"),
              ElementsAre("crash observed 2"));
}

TEST(PostMortem, AHangIsNotReportedAgainAsItWouldLookWithoutBuffering) {
  EXPECT_THAT(
      outline_of("0: Send to=1 tag=0 @a.c:1; Finalize -> unfinished\n1: Recv from=0 tag=1 @a.c:2 -> unfinished"),
      ElementsAre("deadlock observed 0"));
}

TEST(PostMortem, SpinningOnAPollIsWaitingUnlessWorkIsDoneBetween) {
  const std::string spins = "0: Recv from=1 -> unfinished\n1: Iprobe from=0 -> empty repeats=90000 took=60s";
  EXPECT_THAT(outline_of(spins + "; stopped"), ElementsAre("deadlock observed 0,1"));
  EXPECT_TRUE(is_inconclusive_without_findings(check_text(spins + " worked; stopped working")));
}

TEST(PostMortem, PointsAtAMessageThatMissesByItsTagOrCommunicator) {
  const Report tag = check_text("0: Recv from=1 tag=5 -> unfinished\n1: Send to=0 tag=6; Recv from=0 -> unfinished");
  ASSERT_EQ(tag.findings.size(), 1U);
  EXPECT_THAT(tag.findings[0].notes, Contains(HasSubstr("tag 6")));
  const Report comm = check_text(R"(
    0-1: Comm_dup @lib.c:7 -> c
    0: Recv from=1 -> unfinished
    1: Send to=0 c; Recv from=0 -> unfinished)");
  ASSERT_EQ(comm.findings.size(), 1U);
  EXPECT_THAT(comm.findings[0].notes, Contains(HasSubstr("MPI_Comm_dup at lib.c:7")));
}

TEST(PostMortem, WindowEpochsWaitForEachOther) {
  EXPECT_TRUE(passes(check_text(R"(
    0-1: Win_create; Win_post group=next; Win_start group=next; Win_complete; Win_wait; Win_free)")));
  EXPECT_THAT(outline_of("0-1: Win_create; Win_post group=next; Win_wait -> unfinished"),
              ElementsAre("deadlock observed 0,1"));
}

TEST(PostMortem, ACallThatTheModelLacksBarsAPass) {
  const Report report = check_text("0-1: Other name=MPI_Psend_init; Barrier");
  EXPECT_TRUE(is_inconclusive_without_findings(report));
  EXPECT_THAT(report.trace.unsupported, ElementsAre("MPI_Psend_init"));
}

TEST(PostMortem, ANonZeroExitBarsAPass) {
  EXPECT_TRUE(is_inconclusive_without_findings(check_text("0-1: Barrier; Finalize\n1: exited 2")));
}

}  // namespace
}  // namespace mpirewind
