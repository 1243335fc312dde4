// A fault is not lost because of another finding, or of a call nearby whose outcome the trace leaves open.
#include <fmt/core.h>

#include "tests/support/checking.hpp"
#include "tools/report/suppressions.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;
using testing::StartsWith;

constexpr const char* crossed_sends = "0-1: Send to=1-rank @halo.c:10; Recv from=1-rank @halo.c:11\n";

// The pattern has {0} for a file name that differs each time.
std::string in_many_files(int count, const char* pattern) {
  std::string text;
  for (int file = 0; file < count; ++file) text += fmt::format(fmt::runtime(pattern), fmt::format("f{}.c", file));
  return text;
}

TEST(AnAbandonedCheck, KeepsWhatTheRecordingShowsAndLooksNoFurther) {
  Request request;
  request.search.is_abandoned = [] { return true; };
  EXPECT_THAT(outline_of("0-1: Recv from=1-rank -> unfinished", request), ElementsAre("deadlock observed 0,1"));
  EXPECT_THAT(outline_of(crossed_sends, request), testing::IsEmpty());
}

TEST(ATestBeforeAWait, IsAWaitItselfInALoopOfItsOwn) {
  const std::string calls =
      "0-1: Isend to=1-rank @a.c:2 -> r; Test r @a.c:4; Recv from=1-rank @a.c:5; Wait null @a.c:6\n";
  EXPECT_THAT(outline_of("source a.c loops=3-4\n" + calls), ElementsAre(StartsWith("deadlock possible")));
  for (const char* loops : {"1-7", "3-4*8", "3-5"})
    EXPECT_THAT(outline_of(fmt::format("source a.c loops={}\n{}", loops, calls)), testing::IsEmpty()) << loops;
}

// If the further message to rank 1 follows whichever reply is first, it can meet rank 1 still asking.
TEST(CallsAfterAReply, MayGoWithTheTurn) {
  const std::string text = R"(
    0: Recv from=any tag=3 @a.c:1 -> from=1; Send to=1 tag=4 @a.c:2; Send to=1 tag=5 @a.c:3
       Recv from=any tag=3 @a.c:1 -> from=2; Send to=2 tag=4 @a.c:2
       Recv from=any tag=3 @a.c:1 -> from=3; Send to=3 tag=4 @a.c:2
    1-3: Send to=0 tag=3 @b.c:1; Recv from=0 tag=4 @b.c:2
    1: Recv from=0 tag=5 @b.c:3)";
  const Report report = check_text(text);
  EXPECT_THAT(outline(report), ElementsAre(StartsWith("deadlock possible")));
  EXPECT_GT(report.search->leads, 0);
}

TEST(AProbe, SawTheMessageThatAnotherThreadThenTook) {
  const Report report = check_text(R"(
    all: Init_thread level=multiple
    0.1: Probe from=1 at=20us took=90us @b.c:1 -> from=1 tag=0 bytes=8
    0: Recv from=1 bytes=8 at=40us took=20us @a.c:1; Recv from=1 tag=1 at=70us took=10us @a.c:2
    1: Send to=0 tag=1 at=2us took=5us @c.c:1; Send to=0 bytes=8 at=10us took=5us @c.c:2
    all: Finalize at=1s)");
  EXPECT_THAT(report.doubts, testing::IsEmpty());
  EXPECT_NE(verdict_of(report), Verdict::pass);
  const Report after_a_wait = check_text(R"(
    all: Init_thread level=multiple
    0: Recv from=1 at=60us took=90us @a.c:1; Recv from=1 at=190us took=20us @a.c:2
    0.1: Probe from=1 at=160us took=80us @b.c:1 -> from=1 tag=0
    1: Send to=0 at=110us took=20us @c.c:1; Send to=0 at=135us took=35us @c.c:2
    all: Finalize at=1s)");
  EXPECT_THAT(after_a_wait.doubts, testing::IsEmpty());
}

TEST(ManyFindings, EveryDeadlockIsReported) {
  EXPECT_THAT(outline_of(in_many_files(70, "0-1: Send to=next @{0}:1; Recv from=prev @{0}:2\n")), SizeIs(70));
}

TEST(ManyFindings, EveryMismatchIsReported) {
  EXPECT_THAT(outline_of(in_many_files(70, "0: Send to=1 type=int @{0}:1\n1: Recv from=0 type=float @{0}:2\n")),
              SizeIs(70));
}

TEST(ManyFindings, EveryRaceIsReported) {
  const std::string text = in_many_files(20,
                                         "0: Recv from=any ignore-status @{0}:1 -> from=1; Recv from=2 @{0}:2\n"
                                         "1,2: Send to=0 @{0}:3\n0-2: Barrier @{0}:4\n");
  EXPECT_THAT(outline_of(text), SizeIs(20));
}

TEST(ManyFindings, SuppressedOnesHideNoNewOne) {
  Report report = check_text(in_many_files(70, "0-1: Send to=next @{0}:1; Recv from=prev @{0}:2\n") + crossed_sends);
  suppress(report, parse_suppressions("deadlock file=f*.c", "known"));
  EXPECT_THAT(outline(report), ElementsAre("deadlock predicted 0,1"));
}

TEST(Cancels, ACancelledRequestExcusesNoOtherOfItsWait) {
  EXPECT_THAT(outline_of(R"(
    0: Irecv from=1 tag=9 -> r; Cancel r; Isend to=1 -> s; Waitall r,s -> r from=1; Recv from=1
    1: Send to=0; Recv from=0; Send to=0 tag=9)"),
              ElementsAre("deadlock predicted 0,1"));
}

TEST(Cancels, OneThatCouldFailHidesNoDeadlockElsewhere) {
  EXPECT_THAT(outline_of(std::string(crossed_sends) + R"(
    2: Irecv from=3 -> r; Recv from=0 tag=5; Cancel r; Wait r -> cancelled; Recv from=3
    3: Send to=2
    0: Send to=2 tag=5)"),
              Contains("deadlock predicted 0,1"));
}

TEST(Cancels, ASendWhoseCancelFailedMustBeReceived) {
  const Report report = check_text("0: Isend to=1 @a.c:1 -> s; Cancel s @a.c:2; Wait s ignore-status\n1: Finalize");
  ASSERT_THAT(outline(report), ElementsAre("unreceived-message observed 0"));
  EXPECT_THAT(report.findings[0].notes, Contains(HasSubstr("MPI_Cancel at a.c:2")));
  EXPECT_TRUE(passes(check_text("0: Isend to=1 -> s; Cancel s; Wait s -> cancelled\n1: Finalize")));
}

TEST(Cancels, AProgramThatAsksWhetherItsCancelWorkedPasses) {
  EXPECT_TRUE(passes(check_text(R"(
    0: Isend to=1 -> s; Cancel s; Wait s; Send to=1 tag=1
    1: Recv from=0 tag=1; Recv from=0)")));
}

TEST(Cancels, ATruncationNamesTheCancelThatFailed) {
  const Report report = check_text(R"(
    0: Isend to=1 bytes=64 -> s; Cancel s @a.c:2; Wait s ignore-status
    1: Recv from=0 bytes=8 -> error=truncate; exited 1)");
  ASSERT_THAT(outline(report), Contains("truncation observed 0,1"));
  EXPECT_THAT(report.findings[0].notes, Contains(HasSubstr("MPI_Cancel at a.c:2")));
}

TEST(Cancels, OneThatRacesWithAMessageMustBeAskedAbout) {
  const auto lost = [](const std::string& between, const std::string& status) {
    return check_text("0: Irecv from=1 -> r;" + between + "Cancel r; Wait r " + status + "\n1: Send to=0;" + between);
  };
  const Report report = lost("", "ignore-status");
  ASSERT_THAT(outline(report), ElementsAre("deadlock possible 0"));
  EXPECT_THAT(report.findings[0].advice, ElementsAre(HasSubstr("MPI_Test_cancelled")));
  EXPECT_TRUE(passes(lost("", "")));
  EXPECT_THAT(
      outline_of("0: Irecv from=1 -> r; Cancel r; Wait r ignore-status\n1: Send to=0", {{.library = "mpich-4.0"}}),
      ElementsAre("unreceived-message possible 1"));
  const auto won = [](const std::string& between) {
    return check_text("0: Irecv from=any -> r; Cancel r; Wait r ignore-status -> cancelled;" + between +
                      "Recv from=1\n1: " + between + "Send to=0");
  };
  EXPECT_THAT(outline(won("")), ElementsAre("deadlock possible 1"));
  EXPECT_TRUE(passes(won("Barrier;")));
}

TEST(Cancels, ASecondThreadHidesNoRace) {
  EXPECT_THAT(outline_of("0: Init_thread level=multiple; Irecv from=1 -> r; Cancel r; Wait r ignore-status\n"
                         "0.1: Barrier self\n1: Send to=0"),
              ElementsAre("deadlock possible 0"));
}

TEST(Cancels, TheMessagesOfOtherThreadsOrderNoCancel) {
  EXPECT_THAT(outline_of(R"(
    0-1: Init_thread level=multiple
    0: Irecv from=1 -> r; Cancel r; Wait r ignore-status -> cancelled
    0.1: Send to=1 tag=3
    1.1: Recv from=0 tag=3
    1: Send to=0
    0: Recv from=1)"),
              ElementsAre("deadlock possible 1"));
}

TEST(Cancels, OneOfAThreadThatEndedBeforeABarrierIsOrdered) {
  EXPECT_TRUE(
      passes(check_text("0: Init_thread level=multiple\n0.1: Irecv from=1 -> r; Cancel r; Wait r ignore-status -> "
                        "cancelled\n0: Barrier; Recv from=1\n1: Barrier; Send to=0")));
}

TEST(Cancels, OneThatIsAskedAboutIsALead) {
  const Trace trace =
      parse_text_trace("0: Irecv from=1 -> r; Cancel r @a.c:2; Wait r -> cancelled; Recv from=1\n1: Send to=0");
  std::vector<Lead> leads;
  EXPECT_THAT(check(Program(trace), {}, &leads).diagnoses, testing::IsEmpty());
  EXPECT_THAT(leads.back().route, ElementsAre(Choice{Freedom::cancel, {ThreadId{0}, 1}, 0, 1}));
}

TEST(Cancels, ARaceThatHasGoneWrongIsOneFinding) {
  EXPECT_THAT(outline_of("0: Irecv from=1 -> r; Cancel r; Wait r ignore-status; Recv from=1 -> unfinished\n1: Send "
                         "to=0; Finalize -> unfinished"),
              ElementsAre("deadlock observed 1"));
}

TEST(Cancels, ARecordedProgramAsksOnlyByTestingTheStatus) {
  const auto then = [](const std::string& test) {
    return check_text("library \"MPICH Version: 4.0.2\"\n0: Irecv from=1 -> r; Cancel r; Wait r;" + test +
                      "Barrier\n1: Ssend to=0; Barrier");
  };
  EXPECT_THAT(outline(then("")), ElementsAre("deadlock possible 0,1"));
  EXPECT_TRUE(passes(then("Test_cancelled;")));
}

TEST(Cancels, OfAnUnknownRequestIsNoPass) {
  EXPECT_NE(verdict_of(check_text("0: Waitany unknown -> index=0; Cancel unknown")), Verdict::pass);
}

TEST(Polls, ATestThatSucceededAtOnceMayBeALoop) {
  EXPECT_THAT(outline_of("0-1: Isend to=next -> r; Test r; Recv from=prev"), ElementsAre("deadlock possible 0,1"));
  EXPECT_THAT(outline_of("0-1: Isend to=next -> r; Iprobe from=any tag=9 -> empty; Test r; Recv from=prev"),
              ElementsAre("deadlock possible 0,1"));
}

TEST(Polls, ALoopWithOtherCallsInItWaitsUnlessTheyTakeTheMessage) {
  const auto around = [](const std::string& body) {
    return "0-1: Isend to=next -> r; Test r @a.c:2 -> empty;" + body + "; Test r @a.c:2; Recv from=prev @a.c:5";
  };
  EXPECT_THAT(outline_of(around("Barrier")), ElementsAre("deadlock possible 0,1"));
  const std::string exchange = "Sendrecv to=next from=prev send-tag=7 recv-tag=";
  EXPECT_THAT(outline_of(around(exchange + "7")), ElementsAre("deadlock possible 0,1"));
  EXPECT_TRUE(passes(check_text(around("Iprobe from=prev @a.c:3 -> empty; Barrier"))));
}

TEST(Polls, SuchALoopMayEndWithItsBodyOrBeFollowedByAWait) {
  const std::string loop =
      "0-1: Isend to=next -> r; Test r @a.c:2 -> empty; Barrier @a.c:3; Test r @a.c:2; Barrier @a.c:3; Recv from=prev";
  EXPECT_THAT(outline_of(loop), ElementsAre("deadlock possible 0,1"));
  EXPECT_THAT(outline_of(loop + "; Wait r"), ElementsAre("deadlock possible 0,1"));
}

TEST(Polls, ALoopThatTestsAnotherRequestTooWaitsUnlessThatIsComplete) {
  const auto sending = [](const std::string& first) {
    return check_text(
        "0: Irecv from=1 tag=9 -> s; Irecv from=1 tag=2 -> r; Test r @a.c:1 -> empty; Test s @a.c:2 -> empty; Barrier "
        "self; Test r @a.c:1; Recv from=1; Wait s\n1: " +
        first);
  };
  EXPECT_THAT(outline(sending("Send to=0; Send to=0 tag=2; Send to=0 tag=9")), ElementsAre("deadlock possible 0,1"));
  EXPECT_TRUE(passes(sending("Send to=0 tag=9; Send to=0; Send to=0 tag=2")));
}

TEST(Polls, ATestThatWasSeenToBeGivenUpWaitsForNothing) {
  EXPECT_TRUE(
      passes(check_text("0-1: Isend to=next -> r; Test r @a.c:2; Recv from=prev; Isend to=next -> s; Test s @a.c:2 -> "
                        "empty; Recv from=prev; Wait s")));
}

TEST(Polls, AMessageThatNobodyWaitsOnDoesNotEndALoop) {
  const std::string start = "0-1: Isend to=next tag=7 -> c; Barrier; Isend to=next -> r;";
  const std::string end = "Iprobe from=prev tag=7 @a.c:1; Recv from=prev tag=7; Recv from=prev; Wait c";
  EXPECT_THAT(outline_of(start + "Test r;" + end), ElementsAre("deadlock possible 0,1"));
  EXPECT_THAT(outline_of(start + "Iprobe from=prev tag=7 @a.c:1 -> empty; Test r;" + end),
              ElementsAre("deadlock possible 0,1"));
}

TEST(Polls, ATestThatIsFollowedByAWaitLeavesItsRequestToThatWait) {
  EXPECT_TRUE(passes(check_text("0-1: Isend to=next -> r; Test r; Recv from=prev; Wait r")));
  EXPECT_TRUE(
      passes(check_text("0-1: Send_init to=next -> r; Start r; Test r; Recv from=prev; Wait r; Request_free r")));
  EXPECT_THAT(outline_of("0-1: Isend to=next -> r; Test r; Barrier; Wait r; Recv from=prev"),
              ElementsAre("deadlock possible 0,1"));
}

TEST(Polls, TheNullEntriesOfAnotherArrayAreNoSuchWait) {
  EXPECT_THAT(outline_of("0-1: Isend to=next -> s; Test s; Recv from=prev; Irecv from=prev -> r; Isend to=next -> u;"
                         "Waitall r,u,null"),
              ElementsAre("deadlock possible 0,1"));
  EXPECT_TRUE(passes(
      check_text("0-1: Isend to=next -> s; Isend to=next -> u; Test s; Recv from=prev; Recv from=prev; Waitall s,u")));
}

TEST(Polls, ALoopThatWasSeenToSpinIsAWaitWhateverFollows) {
  EXPECT_THAT(outline_of("0-1: Isend to=next -> s; Request_get_status s -> empty repeats=50; Request_get_status s;"
                         "Recv from=prev; Wait s"),
              ElementsAre("deadlock predicted 0,1"));
}

TEST(Polls, ALoopThatAlsoPollsForTheMessagePasses) {
  EXPECT_TRUE(
      passes(check_text("0-1: Isend to=next -> r; Iprobe from=prev @a.c:1 -> empty; Test r @a.c:2; Iprobe from=prev "
                        "@a.c:1; Recv from=prev")));
}

TEST(Polls, SoDoesOneWhoseTestComesFirst) {
  const auto probing = [](const std::string& tag) {
    return "0-1: Isend to=next -> r; Test r; Iprobe from=prev tag=" + tag + " -> empty; Recv from=prev";
  };
  EXPECT_TRUE(passes(check_text(probing("0"))));
  EXPECT_THAT(outline_of(probing("9")), ElementsAre("deadlock possible 0,1"));
}

TEST(BlindSpots, TagsOutOfOrderAreADeadlockUnlessAWildcardIsHidden) {
  const std::string calls = "0: Send to=1 tag=1; Send to=1 tag=2\n1: Recv from=0 tag=2; Recv from=0 tag=1";
  EXPECT_THAT(outline_of(calls), ElementsAre("deadlock predicted 0,1"));
  EXPECT_THAT(outline_of("blind-spot \"wildcards\"\n" + calls), ElementsAre("deadlock possible 0,1"));
}

TEST(UnmodelledCalls, BlindOnlyWhatFollowsThem) {
  const std::string other = "0-1: Other name=MPIX_Query_state\n";
  EXPECT_THAT(outline_of(crossed_sends + other), ElementsAre("deadlock predicted 0,1"));
  EXPECT_THAT(outline_of(std::string("2: Other name=MPIX_Query_state\n") + crossed_sends),
              ElementsAre("deadlock predicted 0,1"));
  EXPECT_THAT(outline_of(other + crossed_sends), ElementsAre("deadlock possible 0,1"));
}

TEST(UnmodelledCalls, ThatExchangeMessagesCauseNoFinding) {
  EXPECT_TRUE(is_inconclusive_without_findings(check_text("0: Other name=MPIX_Send\n1: Recv from=0")));
  EXPECT_TRUE(is_inconclusive_without_findings(check_text("0: Send to=1\n1: Other name=MPIX_Recv")));
}

TEST(Mismatches, HideNoDeadlockBeforeOrBesideThem) {
  EXPECT_THAT(outline_of(std::string(crossed_sends) + "0-1: Bcast root=rank @b.c:1"),
              ElementsAre(StartsWith("collective-mismatch observed"), "deadlock predicted 0,1"));
  EXPECT_THAT(outline_of(R"(
    0-1: Comm_split members=0,1 -> c; Bcast c root=rank -> unfinished
    2-3: Comm_split members=2,3 -> c; Recv from=5-rank -> unfinished)"),
              ElementsAre(StartsWith("collective-mismatch observed"), "deadlock observed 2,3"));
}

TEST(Mismatches, OneThatNeedsAnotherOrderOfAcceptsIsFound) {
  EXPECT_THAT(outline_of(R"(
    0: Open_port port=p; Comm_accept self port=p @s.c:1 -> a; Comm_accept self port=p @s.c:2 -> b
    0: Barrier a @s.c:3; Bcast b root=root @s.c:4; Comm_disconnect a; Comm_disconnect b; Close_port
    1:0: Comm_connect self port=p -> c; Barrier c @c.c:1; Comm_disconnect c
    2:0: Comm_connect self port=p -> c; Bcast c root=0 @d.c:1; Comm_disconnect c)"),
              Contains(StartsWith("collective-mismatch possible")));
}

TEST(Threads, OneWithOtherTagsHidesNoMisfit) {
  const auto with_other_thread = [](const std::string& tag) {
    return outline_of(
        "0-1: Init_thread level=multiple\n0: Send to=1 type=int\n0.1: Send to=1 type=double count=2 tag=" + tag +
        "\n1: Recv from=0 type=double count=2; Recv from=0 type=double count=2 tag=" + tag);
  };
  EXPECT_THAT(with_other_thread("5"), ElementsAre("type-mismatch observed 0,1"));
  EXPECT_THAT(with_other_thread("0"), ElementsAre("type-mismatch possible 0,1"));
}

TEST(Threads, OneThatIsHandedACommunicatorByTheFirstPasses) {
  EXPECT_TRUE(passes(check_text("0-1: Init_thread level=multiple; Allreduce\n0-1.1: Allreduce\n0-1: Finalize")));
}

TEST(Startall, MayStartItsRequestsInAnyOrder) {
  const auto sending = [](const std::string& second) {
    return "0: Send_init to=1 bytes=8 -> a; Send_init to=1 " + second +
           " -> b; Startall a,b; Waitall a,b; Request_free a; Request_free b\n1: Recv from=0 bytes=8; Recv from=0 " +
           second;
  };
  const Report report = check_text(sending("bytes=64"));
  ASSERT_THAT(outline(report), ElementsAre("truncation predicted 0,1"));
  EXPECT_THAT(report.findings[0].story, ElementsAre(HasSubstr("in another order")));
  EXPECT_TRUE(passes(check_text(sending("bytes=64 tag=1"))));
  EXPECT_TRUE(passes(check_text(sending("bytes=8"))));
  EXPECT_TRUE(passes(check_text(sending("bytes=64"), {.what_if = {.library = "mpich-4.0"}})));
}

TEST(Startall, AWaitForOneOfTwoLikeRequestsMayHang) {
  EXPECT_THAT(outline_of(R"(
    0: Recv_init from=1 -> a; Recv_init from=1 -> b; Startall a,b; Wait a; Send to=1; Wait b; Request_free a; Request_free b
    1: Send to=0; Recv from=0; Send to=0)"),
              ElementsAre("deadlock predicted 0,1"));
}

}  // namespace
}  // namespace mpirewind
