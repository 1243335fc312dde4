#include "traces/comparison.hpp"

#include <gmock/gmock.h>

#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

Comparison compared(std::string_view good, std::string_view bad) {
  return compare_runs(parse_text_trace(good), parse_text_trace(bad));
}

Contrast contrast_of(std::string_view good, std::string_view bad) {
  return compared(good, bad).partings.at(0).first.contrast;
}

TEST(Comparison, IgnoresTimesAndFailedPolls) {
  EXPECT_TRUE(compared("0: Irecv from=0; Send to=0 took=1s; Test",
                       "0: Irecv from=0; Test -> empty repeats=9; Send to=0; Test -> empty repeats=500; Test")
                  .same());
}

TEST(Comparison, IgnoresLinesThatAnEditShifted) {
  EXPECT_TRUE(compared("0: Barrier @old/a.c:5:main; Bcast @old/a.c:6:main", "0: Barrier @a.c:6:main; Bcast @a.c:7:main")
                  .same());
}

TEST(Comparison, NamesWhatDiffers) {
  EXPECT_EQ(contrast_of("0: Barrier", "0: Bcast"), Contrast::function);
  EXPECT_EQ(contrast_of("0: Barrier @a.c:1; Barrier @a.c:1", "0: Barrier @a.c:1; Barrier @a.c:9"), Contrast::place);
  EXPECT_EQ(contrast_of("0: Barrier @a.c:1:f", "0: Barrier @a.c:9:g"), Contrast::place);
  EXPECT_EQ(contrast_of("0: Send to=0 tag=1", "0: Send to=0 tag=2"), Contrast::arguments);
  EXPECT_EQ(contrast_of("0: Send to=0 type=int", "0: Send to=0 type=float"), Contrast::arguments);
  EXPECT_EQ(contrast_of("0: Recv from=any -> from=1", "0: Recv from=any -> from=2"), Contrast::result);
  EXPECT_EQ(contrast_of("0: Barrier", "0: Barrier -> unfinished"), Contrast::unfinished);
  EXPECT_EQ(contrast_of("0: Iprobe from=0", "0: Iprobe from=0 -> empty repeats=99; stopped"), Contrast::unfinished);
  EXPECT_EQ(contrast_of("0: Barrier", "0: Barrier; signalled SIGSEGV"), Contrast::length);
  EXPECT_EQ(contrast_of("0: Finalize", "0: Finalize; exited 3"), Contrast::ending);
  EXPECT_EQ(contrast_of("0: Barrier\n0.1: Send to=0", "0: Init_thread; Barrier"), Contrast::length);
}

TEST(Comparison, GroupsRanksAndPutsTheCauseBeforeItsVictims) {
  const Comparison comparison =
      compared("0-3: Barrier @a.c:1\n3: Send to=null; Send to=null tag=1\n0-3: Bcast @a.c:2\n4: Send to=null",
               "0-3: Barrier @a.c:1\n3: Send to=null; Send to=null tag=2; Recv from=0 -> unfinished\n"
               "0-2: Bcast @a.c:2 -> unfinished\n4: Send to=null");
  ASSERT_THAT(comparison.partings, SizeIs(2));
  const Parting& cause = comparison.partings[0];
  EXPECT_THAT(cause.processes, ElementsAre(ProcessId{3}));
  EXPECT_EQ(cause.first.calls_before, 3);
  EXPECT_EQ(cause.path.value_or(Difference{}).calls_before, 4);
  EXPECT_THAT(comparison.partings[1].processes, SizeIs(3));
  EXPECT_THAT(comparison.alike, ElementsAre(ProcessId{4}));
}

TEST(Comparison, NoticesRanksThatOneRunLacks) {
  const Comparison comparison = compared("0-1: Barrier\n1:0: Barrier", "0-2: Barrier");
  EXPECT_THAT(comparison.only_in_good, ElementsAre(ProcessId{2}));
  EXPECT_THAT(comparison.only_in_bad, ElementsAre(ProcessId{2}));
  EXPECT_FALSE(comparison.same());
}

TEST(Comparison, TellsWhatATraceDoesNotHoldFromADifference) {
  const std::string real = "0: Recv from=any -> from=0; Send to=0 tag=1; Barrier";
  EXPECT_TRUE(compared(real, "0: Recv from=any; Send to=0 tag=1; Barrier").differs_only_in_gaps());
  EXPECT_FALSE(compared(real, "0: Recv from=any; Send to=0 tag=2; Barrier").differs_only_in_gaps());
  Trace cut = parse_text_trace(real);
  cut.cut({ThreadId{}, 2});
  EXPECT_FALSE(compare_runs(parse_text_trace(real), cut).differs_only_in_gaps());
  cut.gaps.push_back({.cause = "no law"});
  EXPECT_TRUE(compare_runs(parse_text_trace(real), cut).differs_only_in_gaps());
}

}  // namespace
}  // namespace mpirewind
