#include "tests/support/checking.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

std::string exchange_of(const std::string& size) {
  return "library \"Open MPI v4.1.4\"\n0-1: Send to=next bytes=" + size + " @halo.c:41; Recv from=prev @halo.c:42";
}

std::vector<std::string> thresholds_of(const Finding& finding) {
  std::vector<std::string> lines;
  for (const Threshold& one : finding.thresholds) lines.push_back(one.library + " " + std::to_string(one.size.count));
  return lines;
}

TEST(Prediction, GivesTheByteAtWhichCrossingSendsHangOnEachLibrary) {
  const Report report = check_text(exchange_of("64"));
  ASSERT_THAT(outline(report), ElementsAre("deadlock predicted 0,1"));
  const Finding& finding = report.findings[0];
  EXPECT_EQ(finding.threshold, Bytes{4041});
  EXPECT_THAT(thresholds_of(finding),
              testing::IsSupersetOf({"Open MPI 4.1 4041", "MPICH 4.0 8256", "Open MPI 4.1 65481"}));
  EXPECT_FALSE(finding.thresholds[0].recorded_here);
}

TEST(Prediction, ListsAnIslandApartFromTheSizeAtWhichTheJobKeepsHanging) {
  // On two ranks Open MPI's root invites each block of 1 B, and takes larger ones as they come.
  const char* const text =
      "library \"Open MPI v4.1.4\"\n0: Recv from=1; Gather root=0 bytes=64\n1: Gather root=0 bytes=64; Send to=0";
  const Report report = check_text(text);
  const Finding& finding = report.findings.at(0);
  EXPECT_EQ(finding.threshold, Bytes{4041});
  ASSERT_FALSE(finding.islands.empty());
  EXPECT_EQ(finding.islands[0].transport, "shared memory");
  EXPECT_EQ(finding.islands[0].first, Bytes{1});
  EXPECT_EQ(finding.islands[0].last, Bytes{1});
  EXPECT_TRUE(check_text(exchange_of("64")).findings.at(0).islands.empty());
  EXPECT_THAT(check_text(text, {.what_if = {.library = "openmpi-4.1"}}).notes,
              testing::IsSupersetOf({HasSubstr("of 4,041 B or more"), HasSubstr("of 1 B over shared memory")}));
}

TEST(Prediction, SaysRecordedHereOnlyOfALimitThatTheLibraryNamed) {
  const auto first_threshold = [](const std::string& send) {
    const std::string library = R"(library "Open MPI v4.1.4"
      setting MPI_LAYER ucx
      setting UCX_RNDV_SEND_NBR_THRESH 256K
      0-1: )";
    const Threshold first = check_text(library + send + "; Recv from=prev").findings.at(0).thresholds.at(0);
    return std::pair(first.size, first.recorded_here);
  };
  EXPECT_EQ(first_threshold("Send to=next bytes=8"), std::pair(Bytes{262144}, true));
  EXPECT_EQ(first_threshold("Isend to=next bytes=8 -> r; Wait r"), std::pair(Bytes{8256}, false));
}

TEST(Prediction, MpichRelaysABroadcastThroughRankZeroOnlyInsideANode) {
  const char* const text = "0: Recv from=1; Bcast root=1 bytes=8\n1: Bcast root=1 bytes=8; Send to=0";
  EXPECT_THAT(outline_of(text, {.what_if = {.library = "mpich-4.0"}}), ElementsAre("deadlock predicted 0,1"));
  EXPECT_TRUE(passes(check_text(text, {.what_if = {.library = "mpich-4.0", .ranks_per_node = 1}})));
}

TEST(Prediction, TheSmallestMessageOfTheCycleSetsTheThreshold) {
  const Report report = check_text(R"(library "Open MPI v4.1.4"
    0: Send to=1 bytes=100; Recv from=1
    1: Send to=0 bytes=1MB; Recv from=0)");
  ASSERT_EQ(report.findings.size(), 1U);
  EXPECT_EQ(report.findings[0].threshold, Bytes{4041});
}

TEST(Prediction, ANamedLibraryFailsOnlyFromItsLimit) {
  const Request request{.what_if = {.library = "mpich-4.0"}};
  const Report below = check_text(exchange_of("8255"), request);
  EXPECT_TRUE(passes(below));
  EXPECT_THAT(below.notes, Contains(HasSubstr("8,256 B")));
  EXPECT_THAT(outline_of(exchange_of("8256"), request), ElementsAre("deadlock predicted 0,1"));
  EXPECT_THAT(outline_of(exchange_of("4128"), {.what_if = {.library = "mpich-4.0", .scale_messages = 2}}),
              ElementsAre("deadlock predicted 0,1"));
}

TEST(Prediction, SafeExchangesPass) {
  for (const char* text : {"0-3: Sendrecv to=next from=prev", "0-3: Irecv from=prev -> r; Send to=next; Wait r",
                           "0-3: Isend to=next -> r; Recv from=prev; Wait r",
                           "0-3: Buffer_attach size=1MB; Bsend to=next; Recv from=prev; Buffer_detach",
                           "0: Send to=1; Recv from=1\n1: Recv from=0; Send to=0", "0: Send to=null; Recv from=null"}) {
    const Report report = check_text(text);
    EXPECT_TRUE(passes(report)) << text;
    EXPECT_TRUE(report.search->complete) << text;
  }
}

TEST(Prediction, AnyCollectiveMayWaitForAll) {
  EXPECT_THAT(outline_of("0: Bcast root=0; Send to=1\n1: Recv from=0; Bcast root=0"),
              ElementsAre("deadlock predicted 0,1"));
}

TEST(Prediction, OneCauseIsOneFindingAndASecondCauseIsAnother) {
  EXPECT_THAT(outline_of(R"(0-3: repeat 50 {
      Send to=next @a.c:1; Recv from=prev @a.c:2
      Send to=prev @b.c:1; Recv from=next @b.c:2
    })"),
              ElementsAre("deadlock predicted 0,1,2,3", "deadlock predicted 0,1,2,3"));
}

// Measured on Open MPI 4.1.4: a child's send to its parent returns up to 65,480 B, the limit of TCP.
TEST(Prediction, TwoJobsShareNoMemory) {
  const std::string text =
      "library \"Open MPI v4.1.4\"\n"
      "0: Comm_spawn self -> c; Barrier c; Recv c from=0; Comm_disconnect c\n"
      "1:0: Comm_get_parent -> p; Send p to=0 bytes=16000; Barrier p; Comm_disconnect p";
  EXPECT_EQ(verdict_of(check_text(text, {{.library = "openmpi-4.1"}})), Verdict::pass);
  EXPECT_EQ(check_text(text).findings.at(0).threshold, Bytes{65'481});
}

TEST(Prediction, ALoopOfTestsIsAWait) {
  EXPECT_THAT(outline_of("0-1: Isend to=next -> r; Test r @a.c:2 -> empty repeats=9; Test r @a.c:2; Recv from=prev"),
              ElementsAre("deadlock predicted 0,1"));
}

TEST(Prediction, TheOrderOfThreadsNeverPredictsAnError) {
  EXPECT_TRUE(passes(check_text(R"(
    0-1: Init_thread level=multiple
    0-1: Send to=next
    0-1.1: Recv from=prev
    0-1: Finalize)")));
}

}  // namespace
}  // namespace mpirewind
