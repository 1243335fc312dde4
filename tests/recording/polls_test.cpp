#include "tests/recording/recorded.hpp"
#include "traces/log/log.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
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

TEST_P(Polls, OnlyComputingBetweenThemIsWork) {
  const Recorded run(ended_when_quiet(job_of(GetParam(), 3, {"polls", "endless"}), 3, 1500ms));
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_THAT(run.functions(rank), ElementsAre(Init_thread, Iprobe));
    EXPECT_GT(run.events(rank).back().timing.repeats, 10);
    EXPECT_EQ(run.ending(rank).working, rank == 2) << "rank " << rank;
  }
  for (const std::filesystem::path& log : list_logs(run.folder)) EXPECT_LT(file_size(log), 10'000);
}

}  // namespace
}  // namespace mpirewind
