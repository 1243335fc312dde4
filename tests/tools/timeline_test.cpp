#include "tools/report/timeline.hpp"

#include <gmock/gmock.h>

#include "tests/support/reports.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

std::vector<Timeline> timelines_of_first_finding(std::string_view text) {
  const Trace trace = parse_text_trace(text, "test");
  return timelines_of(trace, check_report(trace, {}).findings.at(0));
}

const Timeline::Box& box_at(const Timeline& timeline, std::size_t thread, Position position) {
  const auto box = std::ranges::find(timeline.boxes, EventRef{as<ThreadId>(thread), position}, &Timeline::Box::event);
  return timeline.boxes.at(box - timeline.boxes.begin());
}

TEST(Timeline, AReceiveLiesBelowItsSendAndAStrayMessageEndsNowhere) {
  const std::vector<Timeline> timelines = timelines_of_first_finding(R"(
    0: Send to=1; Recv from=1 tag=1 -> unfinished
    1: Recv from=0; Send to=0 tag=2; Recv from=0 -> unfinished)");
  ASSERT_EQ(timelines.size(), 1U);
  const Timeline& timeline = timelines[0];
  EXPECT_GT(box_at(timeline, 1, 1).row, box_at(timeline, 0, 1).row);
  EXPECT_EQ(box_at(timeline, 0, 2).row, box_at(timeline, 1, 3).row);
  EXPECT_EQ(box_at(timeline, 0, 2).epitaph, "never returns");
  ASSERT_EQ(timeline.arrows.size(), 2U);
  EXPECT_TRUE(timeline.arrows[0].to.has_value());
  EXPECT_FALSE(timeline.arrows[1].to.has_value());
}

TEST(Timeline, TheMembersOfABarrierStandAbreast) {
  const Timeline timeline = timelines_of_first_finding(R"(
    0: Send to=null; Send to=null
    0-1: Barrier; Recv from=1-rank -> unfinished)")
                                .at(0);
  EXPECT_EQ(box_at(timeline, 0, 3).row, box_at(timeline, 1, 1).row);
}

TEST(Timeline, ShowsADeathAndTheRankThatWaitsForTheDead) {
  const Timeline timeline = timelines_of_first_finding(R"(
    0-98: Recv from=next -> unfinished
    99: signalled SIGSEGV)")
                                .at(0);
  EXPECT_THAT(timeline.lanes, testing::Contains(as<ThreadId>(98)));
  EXPECT_EQ(box_at(timeline, 99, 0).epitaph, "dies of SIGSEGV");
}

}  // namespace
}  // namespace mpirewind
