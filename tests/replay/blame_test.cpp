// Blame needs evidence, and neither it nor a finding depends on how the ranks are numbered.
#include <fmt/core.h>

#include "tests/support/checking.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The text has {0} and {1} for two ranks, which get both numberings.
std::array<Report, 2> both_ways(const char* text) {
  return {check_text(fmt::format(fmt::runtime(text), 0, 1)), check_text(fmt::format(fmt::runtime(text), 1, 0))};
}

TEST(Locks, AWaitForALockNamesItsHolder) {
  for (const Report& report : both_ways(R"(0-1: Win_create
    {0}: Win_lock to={0} exclusive @a.c:1; Barrier; Barrier @a.c:3 -> unfinished
    {1}: Barrier; Win_lock to={0} exclusive @a.c:2 -> unfinished)")) {
    ASSERT_THAT(outline(report), ElementsAre("deadlock observed 0,1"));
    EXPECT_EQ(report.findings[0].blame, Blame::application);
    EXPECT_THAT(report.findings[0].notes, Contains(HasSubstr("since MPI_Win_lock at a.c:1")));
    EXPECT_THAT(report.findings[0].advice, ElementsAre(HasSubstr("release the lock")));
  }
}

TEST(Locks, OppositeOrdersDeadlockWhereverTheLibraryTakesThem) {
  for (const char* second :
       {"Win_lock to=next exclusive", "Win_lock to=next exclusive; Put to=next",
        "Win_lock to=next exclusive; Win_flush to=next", "Win_lock to=next exclusive; Win_unlock to=next"}) {
    const Report report = check_text(
        fmt::format("0-1: Win_create; Win_lock to=rank exclusive; Win_flush to=rank; {} -> unfinished", second));
    ASSERT_THAT(outline(report), ElementsAre("deadlock observed 0,1")) << second;
    EXPECT_THAT(report.findings[0].advice, ElementsAre(HasSubstr("same order")));
  }
}

TEST(Locks, AnEpochThatTheLibraryOpensLateHangsOnce) {
  EXPECT_THAT(outline_of(R"(0-1: Win_create
    0: Win_lock to=0 exclusive; Recv from=1 -> unfinished
    1: Win_lock to=0; Rget to=0 -> r; Wait r -> unfinished)"),
              ElementsAre("deadlock observed 0,1"));
  EXPECT_THAT(outline_of(R"(0-1: Win_create
    0: Win_start group=1; Put to=1; Win_complete -> unfinished
    1: Recv from=0 -> unfinished)"),
              ElementsAre("deadlock observed 0,1"));
}

TEST(Locks, EveryOrderOfGrantsIsSearched) {
  EXPECT_THAT(outline_of("0-1: Win_create; Win_lock to=rank exclusive; Win_lock to=next exclusive; Win_unlock to=next;"
                         "Win_unlock to=rank; Win_free"),
              ElementsAre("deadlock possible 0,1"));
  for (const Report& report : both_ways(R"(0-1: Win_create
    {0}: Win_lock to=0 exclusive; Barrier; Win_unlock to=0; Win_free
    {1}: Win_lock to=0 exclusive; Win_unlock to=0; Barrier; Win_free)"))
    EXPECT_THAT(outline(report), ElementsAre("deadlock possible 0,1"));
  EXPECT_TRUE(
      passes(check_text("0-2: Win_create; Win_lock to=0 exclusive; Win_lock to=1 exclusive; Win_unlock to=1;"
                        "Win_unlock to=0; Win_free")));
}

TEST(Locks, AHolderThatIsAtWorkIsNoDeadlock) {
  EXPECT_TRUE(is_inconclusive_without_findings(check_text(R"(0-1: Win_create
    0: Win_lock to=0 exclusive -> unfinished
    1: Win_lock to=0 exclusive; stopped quiet=60s working)")));
}

TEST(Locks, ATargetThatStaysOutsideMPIExplainsAStuckUnlock) {
  const Report report =
      check_text("0-1: Win_create\n0: Win_lock to=1; Win_unlock to=1 -> unfinished\n1: stopped quiet=60s");
  ASSERT_THAT(outline(report), ElementsAre("stall observed 1"));
  EXPECT_EQ(report.findings[0].blame, Blame::application);
}

TEST(Blame, TheLibraryIsNotBlamedForCallsWithNeedsThatTheTraceDoesNotShow) {
  for (const char* text :
       {"0-1: Allreduce op=user -> unfinished", "0-1: Win_create -> unfinished", "0-1: Comm_dup -> unfinished",
        "0-1: Finalize -> unfinished", "0-1: Other name=MPIX_Tune; Allreduce -> unfinished",
        "0: Isend to=1 -> s; Cancel s; Wait s -> unfinished\n1: Finalize -> unfinished"}) {
    const Report report = check_text(text);
    ASSERT_THAT(outline(report), ElementsAre(testing::StartsWith("stall observed"))) << text;
    EXPECT_EQ(report.findings[0].blame, Blame::unknown) << text;
  }
  EXPECT_EQ(check_text("0-1: Allreduce -> unfinished").findings.at(0).blame, Blame::library);
}

TEST(Blame, TheLibraryIsNotBlamedForAPollThatMayHaveBeenGivenUp) {
  const auto blame_for = [](const std::string& polls) {
    return check_text("0: " + polls + "; stopped quiet=60s\n1: Send to=0 tag=4; Recv from=0 -> unfinished")
        .findings.at(0)
        .blame;
  };
  EXPECT_EQ(blame_for("Iprobe from=1 tag=4 -> empty repeats=900 took=59s"), Blame::library);
  EXPECT_EQ(blame_for("Iprobe from=1 tag=4 -> empty repeats=900 took=1ms"), Blame::unknown);
  EXPECT_EQ(blame_for("Iprobe from=1 tag=4 -> empty repeats=900; Iprobe from=1 tag=5 -> empty repeats=900 took=59s"),
            Blame::unknown);
}

TEST(Blame, AChildInMPIInitWaitsForAnIdleParent) {
  const Report report = check_text("0: Comm_spawn job=1 -> unfinished\n1: stopped quiet=60s\n1:0: Init -> unfinished");
  ASSERT_THAT(outline(report), ElementsAre("stall observed 1"));
  EXPECT_EQ(report.findings[0].blame, Blame::application);
}

TEST(Blame, ACrashOverAnOpenWindowIsNotSaidToLeaveNothingPending) {
  const Report report = check_text("0: Win_create; Win_lock to=0; signalled SIGSEGV");
  ASSERT_THAT(outline(report), ElementsAre("crash observed 0"));
  EXPECT_THAT(report.findings[0].notes, Contains("still open at this rank: 1 lock, 1 window"));
  EXPECT_THAT(report.findings[0].notes, Not(Contains(HasSubstr("in order"))));
}

TEST(Advice, FollowsTheCause) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"0-1: Intercomm_create self to=1-rank tag=rank -> unfinished", "the same tag"},
      {"0-1: Win_create; Win_start group=next -> unfinished", "call MPI_Win_post before"},
      {"0-1: Win_create; Win_post group=next; Win_start group=next; Win_wait -> unfinished", "call MPI_Win_complete"},
      {"0: Ssend to=1 -> unfinished\n1: Irecv from=any -> r; Cancel r; Wait r -> cancelled; Barrier -> unfinished",
       "cancel a receive only"},
      {"0-1: Isend to=next -> r; Iprobe from=any tag=9 -> empty; Test r; Recv from=prev", "post the receive first"}};
  for (const auto& [text, advice] : cases) {
    const Report report = check_text(text);
    ASSERT_EQ(report.findings.size(), 1U) << text;
    EXPECT_THAT(report.findings[0].advice, ElementsAre(HasSubstr(advice))) << text;
  }
}

TEST(Blame, ACollectiveThatIsRefusedOnOneRankIsOneFinding) {
  EXPECT_THAT(outline_of("0: Bcast root=0 @a.c:1\n1: Bcast root=7 @a.c:1 -> error=root"),
              ElementsAre("invalid-argument observed 1"));
}

TEST(Blame, ACommunicatorThatCouldNotBeMadeIsNoLeak) {
  EXPECT_THAT(outline_of("0: Comm_idup -> c r; Wait r -> error=other"), Not(Contains("leak observed 0")));
  EXPECT_THAT(outline_of("0: Comm_idup -> c r; Wait r"), ElementsAre("leak observed 0"));
}

TEST(Blame, AFileThatOneRankDoesNotCloseIsOneFinding) {
  EXPECT_THAT(outline_of("0-1: File_open\n0: File_close -> unfinished\n1: Finalize -> unfinished"),
              ElementsAre("deadlock observed 1"));
}

TEST(ReadySends, OneThatNothingOrdersIsAWarning) {
  for (const Report& report : both_ways("{0}: Rsend to={1}\n{1}: Recv from={0}")) {
    ASSERT_EQ(report.findings.size(), 1U);
    EXPECT_EQ(report.findings[0].severity, Severity::warning);
  }
}

TEST(ReadySends, OneThatIsSurelyEarlyIsAnError) {
  for (const char* text :
       {"{0}: Irsend to={1} -> r; Barrier; Wait r\n{1}: Barrier; Recv from={0}",
        "{0}: Irsend to={1} -> r; Send to={1} tag=1; Wait r\n{1}: Recv from={0} tag=1; Recv from={0}",
        "0-1: Init_thread level=multiple\n{0}: Irsend to={1} -> r; Barrier; Wait r\n{1}: Barrier; Recv "
        "from={0}\n{0}.1: Barrier self",
        "{0}: Rsend to={1}\n{1}: Probe from={0}; Recv from={0}"}) {
    for (const Report& report : both_ways(text)) {
      ASSERT_EQ(report.findings.size(), 1U) << text;
      EXPECT_EQ(report.findings[0].kind, Kind::invalid_argument);
      EXPECT_EQ(report.findings[0].severity, Severity::error);
    }
  }
}

TEST(ReadySends, AnyCallThatCarriesTheNewsOfTheReceiveWillDo) {
  for (const char* text :
       {"{0}: Barrier; Rsend to={1}\n{1}: Irecv from={0} -> r; Barrier; Wait r",
        "{0}: Bcast root={1}; Rsend to={1}\n{1}: Irecv from={0} -> r; Bcast root={1}; Wait r",
        "{0}: Recv from={1}; Rsend to={1}\n{1}: Irecv from={0} -> r; Send to={0}; Wait r",
        "{0}: Ssend to={1} tag=1; Rsend to={1}\n{1}: Irecv from={0} -> r; Recv from={0} tag=1; Wait r"}) {
    for (const Report& report : both_ways(text)) EXPECT_TRUE(passes(report)) << text;
  }
  for (const Report& report :
       both_ways("{0}: Bcast root={0}; Rsend to={1}\n{1}: Irecv from={0} -> r; Bcast root={0}; Wait r"))
    EXPECT_EQ(report.findings.size(), 1U);
}

TEST(CutLogs, AWildcardWhoseSenderIsMissingShiftsNoOtherMessage) {
  EXPECT_TRUE(is_inconclusive_without_findings(check_text(R"(
    0: Recv from=1 tag=1 bytes=8; Recv from=1 tag=1 bytes=64
    1: Recv from=any -> from=2; Send to=0 tag=1 bytes=8; Send to=0 tag=1 bytes=64
    2: unknown)")));
}

}  // namespace
}  // namespace mpirewind
