#include "tests/recording/recorded.hpp"
#include "traces/log/log.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

JobOptions in_smallest_logs(JobOptions job) {
  job.log_size_max = Bytes{log_size_min};
  return job;
}

TEST(Bounded, ARegularLoopTakesUnderTenBytesACall) {
  const Recorded run(job_of("mpich", 1, {"loops", "to_itself", "20000"}));
  EXPECT_EQ(run.trace.census.calls, 60'002);
  EXPECT_LT(file_size(list_logs(run.folder).at(0)), 10 * run.trace.census.calls);
}

TEST(Bounded, MoreDistinctCallsThanTheDictionaryHoldsAreAllKept) {
  const std::int64_t turns = dictionary_size + 500;
  const std::vector<Event> events =
      Recorded(job_of("mpich", 1, {"loops", "counting", std::to_string(turns)})).events(0);
  ASSERT_EQ(events.size(), 2 * turns + 2);
  for (std::int64_t turn = 0; turn < turns; ++turn) {
    ASSERT_EQ(events[1 + 2 * turn].call.send.count, turn);
    ASSERT_EQ(events[2 + 2 * turn].call.function, Function::Ssend);
  }
}

TEST(Bounded, TheRecentCallsOfAHealthyRunFitTogether) {
  const Recorded run(in_smallest_logs(job_of("openmpi", 3, {"loops", "halo", "2500"})));
  for (const std::filesystem::path& log : list_logs(run.folder)) EXPECT_LE(file_size(log), log_size_min);
  EXPECT_THAT(gaps_of(run.trace), HasSubstr("early calls were dropped"));
  EXPECT_GT(run.trace.census.calls, 3000);
  EXPECT_LT(run.trace.census.calls, 3 * 2500 * 5);
  Recorded as_if_whole = run;
  as_if_whole.trace.gaps.clear();
  EXPECT_EQ(complaints_of(as_if_whole.report()), "");
}

TEST(Bounded, ALateHangIsStillLocated) {
  const Recorded run(
      ended_when_quiet(in_smallest_logs(job_of("openmpi", 3, {"loops", "halo", "2500", "stop"})), 3, 3s));
  EXPECT_THAT(gaps_of(run.trace), HasSubstr("early calls were dropped"));
  EXPECT_EQ(run.last_call(0).function, Function::Waitall);
  const Report report = run.report();
  ASSERT_EQ(report.findings.size(), 1) << complaints_of(report);
  EXPECT_EQ(report.findings[0].kind, Kind::stall);
  EXPECT_THAT(report.findings[0].culprits, ElementsAre("1"));
}

}  // namespace
}  // namespace mpirewind
