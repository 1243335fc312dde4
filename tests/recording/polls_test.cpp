#include "tests/recording/recorded.hpp"
#include "tests/support/reports.hpp"
#include "traces/log/log.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::StartsWith;
using enum Function;

using Polls = OnBothMpis;
MPIREWIND_ON_BOTH_MPIS(Polls);

TEST_P(Polls, AreCountedAndNotListed) {
  const Recorded run(job_of(GetParam(), 1, {"polls", "counted"}));
  ASSERT_THAT(run.functions(0), ElementsAre(Init_thread, Irecv, Function::Test, Iprobe, Send, Wait, Finalize));
  for (const Event& poll : {run.events(0)[2], run.events(0)[3]}) {
    EXPECT_EQ(poll.call.outcome, Outcome::empty);
    EXPECT_EQ(poll.timing.repeats, 1000);
  }
}

TEST_P(Polls, OfATightLoopKeepTheirRequestsAndTheirResult) {
  const Recorded run(job_of(GetParam(), 2, {"polls", "tight"}));
  constexpr Function test = Function::Test;
  ASSERT_THAT(run.functions(0), ElementsAre(Init_thread, Irecv, Irecv, test, test, Send, test, test, Wait, Finalize));
  EXPECT_EQ(run.events(0)[3].timing.repeats, 99'900);
  EXPECT_EQ(run.events(0)[4].timing.repeats, 100);
  EXPECT_EQ(run.trace.completions(run.events(0)[7].call).at(0).status.source, Rank{1});
  EXPECT_EQ(complaints_of(run.report()), "");
}

TEST_P(Polls, OnlyComputingBetweenThemIsWork) {
  const Recorded run(ended_when_quiet(job_of(GetParam(), 3, {"polls", "endless"}), 3, 1500ms));
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_THAT(run.functions(rank), ElementsAre(Init_thread, Iprobe));
    EXPECT_GT(run.events(rank).back().timing.repeats, 10);
    EXPECT_EQ(run.ending(rank).working, rank == 2) << "rank " << rank;
  }
  for (const std::filesystem::path& log : list_logs(run.folder)) EXPECT_LT(file_size(log), sizeof(LogHeader) + 2000);
}

TEST_P(Polls, ComputingAfterManyOfThemIsWork) {
  const Recorded run(ended_when_quiet(job_of(GetParam(), 1, {"polls", "now_and_then"}), 1, 1s));
  EXPECT_TRUE(run.ending(0).working);
}

TEST_P(Polls, OfAWindowAreNoProgress) {
  for (const char* way : {"0", "1", "2", "3", "4"}) {
    const Recorded run(ended_when_quiet(job_of(GetParam(), 1, {"polls", "endless_window", way}), 1, 3s));
    ASSERT_EQ(run.result.end, JobEnd::on_request) << way;
    EXPECT_EQ(run.last_call(0).outcome, Outcome::empty) << way;
    EXPECT_GT(run.events(0).back().timing.repeats, 10) << way;
    EXPECT_THAT(complaints_of(run.report()), StartsWith("rank 0 polls a window for a value that does not come\n"))
        << way;
  }
}

TEST_P(Polls, OfAWindowThatGetTheirValueLeaveACorrectTrace) {
  for (const char* way : {"0", "1", "2"}) {
    const Recorded run(job_of(GetParam(), 2, {"polls", "late_value", way}));
    const Report report = check_report(run.trace, {});
    EXPECT_EQ(verdict_of(report), Verdict::pass) << way << complaints_of(report);
    // MPI leaves open what a plain read gets beside a write.
    EXPECT_EQ(report.findings.size(), std::string_view(way) == "0" ? 1 : 0) << way << complaints_of(report);
  }
}

TEST_P(Polls, OfACountedLoopAreProgress) {
  JobOptions job = job_of(GetParam(), 2, {"polls", "constant_reads", "3000"});
  job.hang_timeout = 2s;
  const Recorded run(job);
  EXPECT_EQ(run.result.end, JobEnd::by_itself);
  EXPECT_EQ(complaints_of(run.report()), "");
}

TEST_P(Polls, OfACountedLoopThatIsCutOffAreNoFinding) {
  const Recorded run(ended_when_quiet(job_of(GetParam(), 2, {"polls", "constant_reads", "1000000"}), 2, 2s));
  EXPECT_THAT(run.report().findings, ::testing::IsEmpty());
}

TEST_P(Polls, OfALoopThatMayEndByItselfAreLeftToFinish) {
  JobOptions job = job_of(GetParam(), 1, {"polls", "bounded_wait", "4"});
  job.hang_timeout = 2s;
  const Recorded run(job);
  EXPECT_EQ(run.result.end, JobEnd::by_itself);
  EXPECT_EQ(complaints_of(run.report()), "");
}

TEST_P(Polls, OfALoopThatMayEndByItselfAreNoErrorIfItIsCutOff) {
  const Recorded run(ended_when_quiet(job_of(GetParam(), 1, {"polls", "bounded_wait", "600"}), 1, 3s));
  EXPECT_EQ(run.report().findings.at(0).evidence, Evidence::possible);
  EXPECT_EQ(verdict_of(run.report()), Verdict::inconclusive);
}

TEST_P(Polls, DoNotIncludeReadsThatBringData) {
  for (const char* way : {"0", "1", "2", "3", "4"}) {
    const Recorded run(ended_when_quiet(job_of(GetParam(), 1, {"polls", "healthy_window", way}), 1, 3s));
    EXPECT_EQ(run.result.end, JobEnd::by_itself) << way;
    EXPECT_EQ(complaints_of(run.report()), "") << way;
  }
}

}  // namespace
}  // namespace mpirewind
