// Recordings that faults have struck, and replays with `error`.
#include "tests/support/checking.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

const std::string failed_send = "injected 1 \"error:rank=1,in=MPI_Send\"\n1: Send to=0 @a.c:1 -> error=injected\n";
const std::string awaits_it = "0: Recv from=1 @a.c:2 -> unfinished\n";

// Such as "crash warning fault", for each finding.
std::vector<std::string> blames(const Report& report) {
  std::vector<std::string> lines;
  for (const Finding& one : report.findings) {
    lines.push_back(std::string(name_of(one.kind)) + " " + std::string(name_of(one.severity)) + " " +
                    std::string(name_of(one.blame)));
  }
  return lines;
}

TEST(Injections, ACallThatWasMadeToFailDidNothing) {
  EXPECT_TRUE(passes(check_text(failed_send + "1: Send to=0 @a.c:1\n0: Recv from=1")));
  EXPECT_TRUE(passes(check_text("injected 1 \"error:rank=1\"\n1: Barrier -> error=injected\n0,1: Barrier")));
  EXPECT_TRUE(passes(
      check_text("injected 1 \"error:rank=1\"\n0: Send to=1\n1: Irecv from=0 -> r; Wait r -> error=injected; Wait r")));
}

TEST(Injections, TheRulesOfFilesAndWindowsTakeNoNoticeOfIt) {
  const std::string start = "injected 0 \"error:rank=0\"\n0: ";
  EXPECT_TRUE(passes(check_text(start + "File_open -> f; File_write_all_begin f; File_write_all_end f -> "
                                        "error=injected; File_write_all_end f; File_close f")));
  EXPECT_THAT(outline_of(start + "Win_create -> w; Win_lock w to=0; Win_unlock w to=0 -> error=injected; Win_free w"),
              ElementsAre("epoch-error observed 0"));
}

TEST(Injections, AHangOnTheErrorPathIsTheApplications) {
  const Report report = check_text(failed_send + awaits_it + "1: Finalize -> unfinished");
  ASSERT_THAT(blames(report), ElementsAre("deadlock error application"));
  EXPECT_THAT(report.findings[0].notes, Contains(HasSubstr("MPI_Send at a.c:1 failed on rank 1")));
}

TEST(Injections, AnAbortAfterAnErrorPassesOnlyIfTheJobEnded) {
  const std::string aborted = failed_send + awaits_it + "1: Abort code=7 -> unfinished; exited 7\n";
  const Report report = check_text("launcher-status 7\n" + aborted);
  EXPECT_THAT(blames(report), ElementsAre("crash warning fault"));
  EXPECT_EQ(verdict_of(report), Verdict::pass);
  EXPECT_EQ(verdict_of(check_text(aborted)), Verdict::inconclusive);
}

TEST(Injections, WhatAProcessSendsAfterItsAbortRaisesNoDoubt) {
  const Report report = check_text("launcher-status 7\n" + failed_send +
                                   "0: Recv from=1; stopped quiet=0s\n1: Abort code=7 -> unfinished");
  EXPECT_EQ(verdict_of(report), Verdict::pass);
}

TEST(Injections, ACrashOrASilentExitOnTheErrorPathIsNoCleanAbort) {
  const std::string start = "launcher-status 1\n" + failed_send + awaits_it;
  EXPECT_THAT(blames(check_text(start + "1: signalled SIGSEGV")), ElementsAre("crash error unknown"));
  EXPECT_THAT(blames(check_text(start + "1: exited 0")), ElementsAre("crash error application"));
}

TEST(Injections, AFaultThatOnlyTakesTimeExcusesNoAbort) {
  EXPECT_THAT(blames(check_text("launcher-status 7\ninjected 1 \"pause:rank=1,for=1s\"\n" + awaits_it +
                                "1: Abort code=7 -> unfinished; exited 7")),
              ElementsAre("crash error application"));
}

TEST(Injections, AProcessThatIsPausedForGoodIsInNoDeadlock) {
  EXPECT_THAT(blames(check_text("injected 1 \"pause:rank=1\"\n0,1: Ssend to=1-rank -> unfinished")),
              ElementsAre("stall error fault"));
}

TEST(Injections, AReleaseThatWasMadeToFailIsNotTheProgramsLeak) {
  EXPECT_THAT(blames(check_text("injected 1 \"error:rank=1,in=MPI_Comm_free\"\n0,1: Comm_dup @a.c:1 -> c\n"
                                "0: Comm_free c\n1: Comm_free c -> error=injected")),
              ElementsAre("leak warning fault"));
}

TEST(Injections, AFaultThatNeverStruckBarsAPass) {
  const Report report = check_text("injected \"crash:rank=5\"\n0,1: Barrier");
  EXPECT_TRUE(is_inconclusive_without_findings(report));
  EXPECT_THAT(report.doubts, ElementsAre(HasSubstr("crash:rank=5 never struck")));
}

TEST(Injections, AReplaySaysThatItsKnowledgeEndsAtAnError) {
  const Report report = replay_report(parse_text_trace("0: repeat 3 { Recv from=1 }\n1: repeat 3 { Send to=0 }"),
                                      {.what_if = {.faults = {"error:rank=1,in=MPI_Send,nth=2"}}});
  ASSERT_THAT(outline(report), ElementsAre("crash possible 1"));
  EXPECT_THAT(report.findings[0].summary, HasSubstr("the trace does not show what the program does then"));
  EXPECT_EQ(report.replay->course, Course::unknown);
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
}

}  // namespace
}  // namespace mpirewind
