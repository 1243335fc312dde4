// A long array of requests is logged once, however often it is passed.
#include "tests/recording/recorded.hpp"
#include "tests/support/reports.hpp"

namespace mpirewind {
namespace {

using LongArrays = OnBothMpis;
MPIREWIND_ON_BOTH_MPIS(LongArrays);

std::size_t entries_of_lists(const Trace& trace) {
  std::size_t entries = 0;
  for (std::size_t list = 0; list < trace.lists.size(); ++list) entries += trace.lists[as<ListId>(list)].size();
  return entries;
}

TEST_P(LongArrays, TakeRoomInProportionToTheirLength) {
  for (const char* scene : {"twice", "polled", "answered"})
    EXPECT_LT(entries_of_lists(Recorded(job_of(GetParam(), 2, {"long_arrays", scene, "2000"})).trace), 2000 * 30)
        << scene;
}

TEST_P(LongArrays, LeaveACorrectTrace) {
  for (const char* scene : {"twice", "polled", "answered", "refilled"}) {
    const Recorded run(job_of(GetParam(), 2, {"long_arrays", scene, "100"}));
    EXPECT_EQ(complaints_of(check_report(run.trace, {.search = {.budget = 100'000}})), "") << scene;
  }
}

TEST_P(LongArrays, AreToldApartWhenTheirRequestsAreEqual) {
  JobOptions job = job_of(GetParam(), 2, {"long_arrays", "side_by_side", "100"});
  job.checks_buffers = true;
  EXPECT_EQ(complaints_of(Recorded(job).report()), "");
}

TEST_P(LongArrays, ShowTheOneRequestThatHangs) {
  const Recorded run(
      ended_when_quiet(job_of(GetParam(), 2, {"long_arrays", "hung", "100"}), 2, std::chrono::seconds(1)));
  const Report report = run.report();
  ASSERT_EQ(report.findings.size(), 1) << complaints_of(report);
  EXPECT_EQ(report.findings[0].kind, Kind::deadlock);
  EXPECT_THAT(report.findings[0].sites, testing::Contains(testing::Field(&Site::text, testing::HasSubstr("tag=100"))));
}

}  // namespace
}  // namespace mpirewind
