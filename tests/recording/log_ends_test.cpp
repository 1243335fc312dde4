#include <fstream>

#include "replay/tasks/job_status.hpp"
#include "tests/recording/recorded.hpp"
#include "tests/support/reports.hpp"
#include "traces/log/log.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;

std::uint64_t count_at(const RecentCalls& recent, Function function) {
  const auto found = std::ranges::find(recent.passes, function, &SitePasses::function);
  return found != recent.passes.end() ? found->count : 0;
}

TEST(LogEnds, AreShortAndYetCountEveryCall) {
  const Recorded run(job_of("openmpi", 1, {"loops", "to_itself", "200000"}));
  EXPECT_EQ(run.trace.census.calls, 600'002);
  const RecentCalls recent = read_recent_calls(run.folder);
  EXPECT_LT(recent.trace.census.calls, 20'000);
  EXPECT_EQ(count_at(recent, Function::Send), 200'000);
  EXPECT_EQ(recent.last_calls.at(0).value().function, Function::Finalize);
  EXPECT_TRUE(recent.is_over);
}

TEST(LogEnds, CountThemInALogThatHasDroppedItsStart) {
  for (const std::uint64_t size : {64 << 10, 400 << 10, 500 << 10, 600 << 10}) {
    JobOptions job = job_of("openmpi", 1, {"loops", "to_itself", "200000"});
    job.log_size_max = Bytes{size};
    EXPECT_EQ(count_at(read_recent_calls(Recorded(job).folder), Function::Send), 200'000) << size;
  }
}

TEST(LogEnds, ShowWhoWaitsForWhomInALongRun) {
  JobOptions job = job_of("openmpi", 3, {"loops", "halo", "8000", "stop"});
  JobStatus status;
  job.inspect = [&, folder = job.folder](Duration /*quiet*/) {
    status = judge_status(read_recent_calls(folder));
    return status.judgement.hang.has_value();
  };
  const Recorded run(job);
  EXPECT_GT(status.program.trace().whole_from, 0s);
  EXPECT_EQ(status.state, JobState::quiet);
  EXPECT_EQ(status.judgement.hang.value().culprits, std::vector{ProcessId{1}});
  EXPECT_EQ(status.groups.at(0).processes, std::vector{ProcessId{1}});
  EXPECT_NEAR(static_cast<double>(status.steps.value().count), 7999.5, 0.5);
}

TEST(LogEnds, KeepAPollThatBeganLongBefore) {
  const Recorded run(ended_when_quiet(job_of("openmpi", 1, {"loops", "threads_poll_and_talk", "50000"}), 1, 1s));
  const RecentCalls recent = read_recent_calls(run.folder);
  EXPECT_THAT(run.functions(0, 1), ::testing::ElementsAre(Function::Iprobe));
  EXPECT_GT(recent.trace.whole_from, 0s);
  EXPECT_EQ(gaps_of(recent.trace), "");
  EXPECT_EQ(recent.last_calls.at(0).value().function, Function::Recv);
  EXPECT_EQ(recent.last_calls.at(1).value().function, Function::Iprobe);
}

TEST(LogEnds, NameTheirDamage) {
  const Recorded run(job_of("openmpi", 1, {"loops", "to_itself", "20000"}));
  const std::filesystem::path log = list_logs(run.folder).at(0);
  std::fstream(log).seekp(-500, std::ios::end) << "not what was written";
  EXPECT_THAT(gaps_of(read_recent_calls(run.folder).trace), ::testing::HasSubstr("is damaged after byte"));
}

}  // namespace
}  // namespace mpirewind
