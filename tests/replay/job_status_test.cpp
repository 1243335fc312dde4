#include "replay/tasks/job_status.hpp"

#include "sim/program/loops/step_site.hpp"
#include "tests/support/checking.hpp"
#include "tools/report/status_report.hpp"
#include "traces/last_calls.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

JobStatus status_of(std::string_view text, std::vector<SitePasses> passes = {}) {
  RecentCalls recent{.trace = parse_text_trace(text), .passes = std::move(passes), .is_aligned = true};
  recent.trace.running = true;
  for (std::size_t thread = 0; thread < recent.trace.threads.size(); ++thread)
    recent.last_calls.emplace_back(recent.trace[last_event(recent.trace, as<ThreadId>(thread)).value()].call);
  return judge_status(std::move(recent));
}

TEST(StatusOfAJob, IsHungOnlyOnProof) {
  const std::string waits = "0: Recv from=1 -> unfinished\n1: ";
  EXPECT_EQ(status_of(waits + "Recv from=0 -> unfinished").state, JobState::hung);
  for (const char* other : {"stopped quiet=1h", "stopped quiet=1h working", "Send to=0 bytes=1GB -> unfinished",
                            "Iprobe from=0 -> empty repeats=900; stopped"})
    EXPECT_EQ(status_of(waits + other).state, JobState::quiet) << other;
}

TEST(StatusOfAJob, IsMovingWithinTheTimeOfTwoSteps) {
  const std::vector<SitePasses> steps{{.function = Function::Barrier, .count = 3, .last = 20s}};
  EXPECT_EQ(status_of("0-1: Barrier; stopped quiet=10ms").state, JobState::moving);
  EXPECT_EQ(status_of("0-1: Barrier; stopped quiet=15s").state, JobState::quiet);
  EXPECT_EQ(status_of("0-1: Barrier; stopped quiet=15s", steps).state, JobState::moving);
  EXPECT_EQ(status_of("0-1: Barrier; stopped quiet=25s", steps).state, JobState::quiet);
}

TEST(StatusOfAJob, PutsTheOddOnesFirst) {
  const JobStatus status = status_of(R"(
    0-19: process host=node1 pid=100+rank
    0-6,8-16,19: Barrier @a.c:9:main -> unfinished
    17-18: Barrier @a.c:5:main -> unfinished
    7: stopped quiet=60s thread=0 @io.c:3:save @a.c:7:main thread=other @io.c:20:flusher)");
  EXPECT_THAT(status_text(status, {}, "run", 2), HasSubstr(R"(
rank 7 (pid 107 on node1): no call finished for 1 min
  outside MPI, since MPI_Init  io.c:3 in save()
    called from a.c:7 in main()
  outside MPI  io.c:20 in flusher()

ranks 17 and 18 (pids 117, 118 on node1): no call finished for 1 min
  in MPI_Barrier  a.c:5 in main()

ranks 0-6, 8-16 and 19: at 1 other place, which --all shows
)"));
}

TEST(StepSite, IsNeitherInASetUpLoopNorInAnInnerLoopNorInABranch) {
  Trace trace;
  const auto at = [&](std::uint32_t line, std::uint64_t count, Duration first, Duration last) {
    return SitePasses{Function::Send, trace.sites.intern({{.file = "a.c", .line = line}}), count, first, last};
  };
  const std::vector passes{at(1, 900, 0s, 1s),  at(2, 900, 0s, 1s),  at(3, 900, 0s, 1s),  at(4, 1, 2s, 2s),
                           at(10, 404, 3s, 9s), at(11, 101, 3s, 9s), at(12, 100, 3s, 9s), at(13, 10, 4s, 8s)};
  EXPECT_EQ(step_site(trace, passes).value().count, 101);
  EXPECT_FALSE(step_site(trace, std::span(passes).subspan(3, 1)));
  trace.sources.push_back({"a.c", {{9, 14}, {9, 10}}});
  EXPECT_EQ(step_site(trace, std::span(passes).subspan(4, 2)).value().count, 101);
}

TEST(PolledWindow, IsAStallOnlyIfNobodyCouldStillWrite) {
  const std::string poller =
      "0-1: Win_create\n0: Win_lock_all; Get to=1 -> empty repeats=900; Win_flush to=1 took=60s -> empty repeats=900; "
      "stopped\n1: ";
  const Report report = check_text(poller + "Barrier -> unfinished");
  ASSERT_THAT(outline(report), ElementsAre("stall observed 0"));
  EXPECT_EQ(report.findings[0].blame, Blame::unknown);
  EXPECT_THAT(outline_of(poller + "stopped"), ElementsAre("stall observed 1"));
  EXPECT_TRUE(is_inconclusive_without_findings(check_text(poller + "stopped working")));
}

TEST(PolledWindow, MayEndALoopThatProbesToo) {
  EXPECT_THAT(outline_of(R"(
    0-1: Win_create
    0: Win_lock_all; Win_sync -> empty repeats=900; Iprobe from=1 took=60s -> empty repeats=900; stopped
    1: Recv from=0 -> unfinished)"),
              ElementsAre("stall observed 0"));
}

TEST(ThreadStacks, SayWhereAnIdleRankStood) {
  const Report report = check_text(R"(
    0: Recv from=1 -> unfinished
    1: stopped thread=0 @io.c:3:save @a.c:7:main)");
  EXPECT_THAT(report.findings.at(0).notes, Contains("rank 1 stood at io.c:3 in save(), from a.c:7 in main()"));
}

}  // namespace
}  // namespace mpirewind
