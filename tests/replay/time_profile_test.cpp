// Where the time goes. The recorded times are written out, so each expected value can be read off the trace.
#include <fmt/core.h>

#include <numeric>

#include "replay/timing/profiler.hpp"
#include "tests/support/audited.hpp"
#include "tools/report/html/page.hpp"
#include "tools/report/text_report.hpp"

namespace mpirewind::audited {
namespace {

using std::chrono::milliseconds;

TimeTable recorded_times(const std::string& text) {
  const Trace trace = parse_text_trace(text);
  return time_table_of(trace, recorded_profile(Program(trace)).value());
}

TimeRow row_at(const TimeTable& table, const std::string& place) {
  const auto row = std::ranges::find(table, place, &TimeRow::place);
  if (row == table.end()) throw std::runtime_error("no row for " + place);
  return *row;
}

Duration path_length(const TimeTable& table) {
  return std::accumulate(table.begin(), table.end(), Duration(), [](Duration sum, const TimeRow& row) {
    return sum + row.path_before.all + row.path_inside.all;
  });
}

TEST(RecordedTime, AReceiveWaitsForALateSender) {
  const TimeTable table = recorded_times(
      "0: Send to=1 bytes=80 @a.c:1 after=30ms took=1ms\n1: Recv from=0 bytes=800 @a.c:2 after=10ms took=22ms");
  const TimeRow receive = row_at(table, "a.c:2");
  EXPECT_EQ(receive.inside, milliseconds(22));
  EXPECT_EQ(receive.bytes, Bytes{80});
  EXPECT_EQ(receive.waited_for, (TimeShare{milliseconds(20), "0", milliseconds(20)}));
  EXPECT_EQ(receive.path_before.all, Duration());
  EXPECT_EQ(receive.path_inside.all, milliseconds(2));
  EXPECT_EQ(row_at(table, "a.c:1").path_before, (TimeShare{milliseconds(30), "0", milliseconds(30)}));
}

TEST(RecordedTime, ASendWaitsForItsReceiverOnlyIfItWasStillThere) {
  const std::string receiver = "\n1: Recv from=0 @a.c:2 after=10ms took=2ms";
  EXPECT_EQ(row_at(recorded_times("0: Send to=1 @a.c:1 took=11ms" + receiver), "a.c:1").waited_for.all,
            milliseconds(10));
  EXPECT_EQ(row_at(recorded_times("0: Send to=1 @a.c:1 took=9ms" + receiver), "a.c:1").waited_for.all, Duration());
}

TEST(RecordedTime, AWaitallWaitsForTheLastOfItsSenders) {
  const TimeTable table = recorded_times(R"(0: Irecv from=1 @a.c:1; Irecv from=2 @a.c:1; Waitall @a.c:2 took=10ms
      1: Send to=0 @a.c:3 after=9ms
      2: Send to=0 @a.c:3 after=4ms)");
  EXPECT_EQ(row_at(table, "a.c:2").waited_for, (TimeShare{milliseconds(9), "1", milliseconds(9)}));
}

TEST(RecordedTime, IsLeftOutIfTheCallsHaveNone) {
  const Trace trace = parse_text_trace("0-1: compute 2ms; Barrier");
  EXPECT_FALSE(recorded_profile(Program(trace)));
}

// Ranks take turns at being slow, so the path is longer than any one's work. It has many more links than are kept.
TEST(SimulatedTime, ThePathFollowsWhoeverIsLate) {
  const Report report = replayed(R"(0: repeat 900 { compute 3ms; Barrier @a.c:1; compute 1ms; Allreduce @a.c:2 }
      1-2: repeat 900 { compute 1ms; Barrier @a.c:1; compute 2ms; Allreduce @a.c:2 })");
  EXPECT_EQ(path_length(report.simulated_time), report.replay->simulated);
  const TimeRow barrier = row_at(report.simulated_time, "a.c:1");
  EXPECT_EQ(barrier.calls, 2700);
  EXPECT_EQ(barrier.path_before, (TimeShare{milliseconds(2700), "0", milliseconds(2700)}));
  EXPECT_EQ(barrier.waited_for.most_by, "0");
  EXPECT_EQ(row_at(report.simulated_time, "a.c:2").path_before.all, milliseconds(1800));
}

TEST(SimulatedTime, ThePathLeadsThroughALockAndASpawn) {
  const Report locked =
      replayed(R"(0: Win_create -> w; Win_lock w to=0 exclusive; compute 9ms; Win_unlock w to=0 @a.c:1; Win_free w
      1: Win_create -> w; compute 1ms; Win_lock w to=0 exclusive @a.c:2; Win_unlock w to=0; compute 5ms; Win_free w)");
  EXPECT_EQ(row_at(locked.simulated_time, "a.c:2").waited_for.most_by, "0");
  EXPECT_EQ(row_at(locked.simulated_time, "a.c:1").path_before.all, milliseconds(9));
  const Report spawned = replayed(R"(0: compute 7ms; Comm_spawn self @a.c:1 -> c; Recv c from=0; Comm_disconnect c
      1:0: Comm_get_parent -> p; compute 20ms; Send p to=0 @b.c:1; Comm_disconnect p)");
  EXPECT_EQ(path_length(spawned.simulated_time), spawned.replay->simulated);
  EXPECT_GE(row_at(spawned.simulated_time, "a.c:1").path_before.all, milliseconds(7));
}

TEST(SimulatedTime, TwoWhatIfsDifferAtTheSiteWithTheData) {
  const std::string text =
      "0: Send to=1 bytes=8MB @a.c:1; Barrier @a.c:3\n1: Recv from=0 bytes=8MB @a.c:2; Barrier @a.c:3";
  const Report small = replayed(text);
  const Report large = report_from_json(to_json(replayed(text, {.scale_messages = 10})), "large.json");
  const std::vector<TimeChange> changes = changes_between(small.simulated_time, large.simulated_time);
  ASSERT_FALSE(changes.empty());
  EXPECT_THAT(changes.front().place, testing::AnyOf("a.c:1", "a.c:2"));
  EXPECT_EQ(changes.front().to - changes.front().from, large.replay->simulated - small.replay->simulated);
  EXPECT_EQ(row_at(large.simulated_time, "a.c:1").bytes, Bytes{80'000'000});
}

TEST(SimulatedTime, IsInTheTextAndOnThePage) {
  const Report report = replayed("0: compute 5ms; Barrier @a<b>.c:1\n1: Barrier @a<b>.c:1");
  EXPECT_THAT(to_text(report, {}, {}), testing::HasSubstr("computing up to MPI_Barrier at a<b>.c:1, on rank 0"));
  EXPECT_THAT(to_html(report, {}), testing::HasSubstr("computing up to MPI_Barrier at a&lt;b&gt;.c:1, on rank 0"));
}

TEST(SimulatedTime, IsNotGivenForARunThatHangs) {
  EXPECT_THAT(replayed("0-1: compute 1ms; Ssend to=next; Recv from=prev", {.scale_messages = 2}).simulated_time,
              testing::IsEmpty());
}

}  // namespace
}  // namespace mpirewind::audited
