// A run that checks buffers finds each conflict, and none in its correct twin.
#include "tests/recording/recorded.hpp"
#include "tests/support/reports.hpp"

namespace mpirewind {
namespace {

using Buffers = OnBothMpis;
MPIREWIND_ON_BOTH_MPIS(Buffers);

Report with_buffers_checked(const std::string& mpi, const std::string& scene, const std::string& variant) {
  JobOptions job = job_of(mpi, 2, {"buffers", scene, variant});
  job.checks_buffers = true;
  return Recorded(job).report();
}

TEST_P(Buffers, ACountThatIsRaisedTooEarlyOrdersNothing) {
  EXPECT_EQ(complaints_of(with_buffers_checked(GetParam(), "credited", "correct")), "");
  EXPECT_NE(verdict_of(with_buffers_checked(GetParam(), "credited", "faulty")), Verdict::pass);
}

TEST_P(Buffers, ConflictOnlyWhereTheirBytesMeet) {
  for (const char* scene :
       {"columns", "faces", "shares", "bottom", "halves", "reduction", "reused", "persistent", "origin", "target",
        "attached", "in_place", "two_windows", "shared", "dynamic", "filled_by_threads"}) {
    const Report correct = with_buffers_checked(GetParam(), scene, "correct");
    EXPECT_EQ(complaints_of(correct), "") << scene;
    EXPECT_THAT(correct.notes, testing::Not(testing::Contains(testing::HasSubstr("buffer")))) << scene;
    const Report faulty = with_buffers_checked(GetParam(), scene, "faulty");
    ASSERT_FALSE(faulty.findings.empty()) << scene;
    for (const Finding& finding : faulty.findings) {
      EXPECT_EQ(finding.kind, Kind::buffer_conflict) << scene << "\n" << complaints_of(faulty);
      EXPECT_EQ(finding.severity, Severity::error) << scene;
    }
  }
}

TEST_P(Buffers, ThatNoMessageFillsAreAWarningWhichHidesNoError) {
  const Report harmless = with_buffers_checked(GetParam(), "generous", "correct");
  EXPECT_EQ(harmless.findings.size(), 1);
  EXPECT_EQ(verdict_of(harmless), Verdict::pass) << complaints_of(harmless);
  EXPECT_EQ(verdict_of(with_buffers_checked(GetParam(), "generous", "faulty")), Verdict::fail);
}

TEST_P(Buffers, InPlaceAreNotHeldAgainstTheProgramIfAProgressThreadWritesThem) {
  setenv("MPIR_CVAR_ASYNC_PROGRESS", "1", 1);
  const Report report = with_buffers_checked(GetParam(), "in_background", "correct");
  const Report faulty = with_buffers_checked(GetParam(), "in_place", "faulty");
  unsetenv("MPIR_CVAR_ASYNC_PROGRESS");
  EXPECT_THAT(report.findings, testing::IsEmpty());
  EXPECT_NE(verdict_of(faulty), Verdict::pass);
}

TEST_P(Buffers, InPlaceAreWatchedInAProcessWithThreads) {
  EXPECT_EQ(verdict_of(with_buffers_checked(GetParam(), "in_place_after_threads", "correct")), Verdict::pass);
  EXPECT_EQ(verdict_of(with_buffers_checked(GetParam(), "in_place_after_threads", "faulty")), Verdict::fail);
}

TEST_P(Buffers, AreANamedBlindSpotOfAPlainRecording) {
  const Report report = check_report(Recorded(job_of(GetParam(), 2, {"buffers", "reused", "faulty"})).trace, {});
  EXPECT_EQ(complaints_of(report), "");
  EXPECT_THAT(report.notes, testing::Contains(testing::HasSubstr("buffers were not checked")));
}

}  // namespace
}  // namespace mpirewind
