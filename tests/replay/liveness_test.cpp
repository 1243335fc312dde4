#include "replay/tasks/liveness.hpp"

#include "tests/support/checking.hpp"
#include "tools/report/wording/real_runs.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;

LiveJudgement judge(const std::string& text) {
  return judge_live(Program(std::make_shared<const Trace>(parse_text_trace(text))));
}
Liveness liveness_of(const std::string& text) { return judge(text).liveness; }

constexpr const char* crossed_receives = "0: Recv from=1 -> unfinished\n1: Recv from=0 -> unfinished\n";

TEST(Liveness, BlockingCallsThatWaitForEachOtherAreAProof) {
  EXPECT_EQ(liveness_of(std::string(crossed_receives) + "0-1: stopped quiet=2s"), Liveness::hung);
  EXPECT_EQ(liveness_of("0: Recv from=1 -> unfinished\n1: Finalize -> unfinished"), Liveness::hung);
  EXPECT_EQ(liveness_of("0: Barrier -> unfinished\n1: Bcast root=0 -> unfinished"), Liveness::hung);
}

TEST(Liveness, NoLengthOfPollingIsAProof) {
  const LiveJudgement polls = judge("0-1: Iprobe from=next -> empty repeats=900 took=9000s; stopped quiet=9000s");
  EXPECT_EQ(polls.liveness, Liveness::looks_hung);
  EXPECT_THAT(word(polls), HasSubstr("its loop may have another way out"));
}

TEST(Liveness, AThreadThatHasYetToCallMPIMayEndTheWait) {
  const std::string waits = std::string(crossed_receives) + "0-1: stopped quiet=9000s";
  EXPECT_EQ(liveness_of("0-1: Init_thread level=multiple\n" + waits), Liveness::looks_hung);
  EXPECT_EQ(liveness_of("0-1: Init_thread level=multiple\n" + waits + " all-threads-in-mpi"), Liveness::hung);
  EXPECT_EQ(liveness_of("0-1: Init_thread level=serialized\n" + waits), Liveness::hung);
}

TEST(Liveness, AProcessThatIsNotPartOfTheHangKeepsTheJobAlive) {
  for (const char* third : {"2: stopped quiet=60s working", "2: stopped quiet=60s", "2: Finalize; stopped quiet=60s",
                            "2: Send to=3 -> unfinished\n3: Recv from=2 -> unfinished", "2: signalled SIGSEGV",
                            "2: Comm_accept self -> unfinished", "2: Other name=MPIX_Sleep -> unfinished"})
    EXPECT_EQ(liveness_of(crossed_receives + std::string(third)), Liveness::looks_hung) << third;
}

TEST(Liveness, ACheckOfARunningJobCallsOnlyAProvenHangAnError) {
  const auto while_running = [](const std::string& text) {
    Trace trace = parse_text_trace(text);
    trace.running = true;
    return outline(check_report(trace, {}));
  };
  using testing::ElementsAre;
  EXPECT_THAT(while_running(crossed_receives), ElementsAre("deadlock observed 0,1"));
  EXPECT_THAT(while_running("0-1: Iprobe from=next -> empty repeats=900 took=9s; stopped quiet=9s"),
              ElementsAre("deadlock possible 0,1"));
  EXPECT_THAT(while_running(std::string("0-1: Init_thread level=multiple\n") + crossed_receives),
              ElementsAre("deadlock possible 0,1"));
  EXPECT_THAT(while_running("0: Recv from=1 -> unfinished\n1: stopped quiet=60s"), ElementsAre("stall possible 1"));
}

TEST(Liveness, CallsThatMatchAreNeverEnded) {
  EXPECT_EQ(liveness_of("0: Send to=1 -> unfinished\n1: Recv from=0 -> unfinished"), Liveness::looks_hung);
  EXPECT_EQ(liveness_of("0: Recv from=1 -> unfinished\n1: stopped quiet=60s working"), Liveness::may_go_on);
}

TEST(Liveness, SendsGetTheTimeToBeBuffered) {
  const std::string sends = "0-1: Send to=next bytes=1GB -> unfinished; stopped quiet=";
  EXPECT_EQ(liveness_of(sends + "2s"), Liveness::looks_hung);
  EXPECT_EQ(liveness_of(sends + "2000s"), Liveness::hung);
}

TEST(Liveness, AMismatchThatTheJobGotPastIsNoProof) {
  EXPECT_EQ(liveness_of("0: Bcast root=0; Send to=1 -> unfinished\n1: Bcast root=1; Recv from=0 -> unfinished"),
            Liveness::looks_hung);
}

TEST(Liveness, AThreadThatEndedAfterAMismatchIsNotInIt) {
  EXPECT_EQ(liveness_of("0: Ibarrier -> r; stopped quiet=60s\n1: Ibcast root=0 -> r; stopped quiet=60s"),
            Liveness::looks_hung);
}

TEST(Liveness, AChildWaitsForTheParentThatNeverSpawned) {
  const std::string text = "0: Comm_spawn job=1 -> unfinished\n1: Finalize -> unfinished\n1:0: Init -> unfinished";
  EXPECT_EQ(liveness_of(text), Liveness::hung);
  EXPECT_THAT(outline_of(text), testing::ElementsAre("deadlock observed 1"));
}

}  // namespace
}  // namespace mpirewind
