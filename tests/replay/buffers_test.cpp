// One-sided accesses that meet, and displacements.
#include "tests/support/audited.hpp"

namespace mpirewind::audited {
namespace {

std::string in_window(const std::string& calls) {
  return "0-2: Win_allocate memory=64,4\n" + calls + "\n0-2: Win_free";
}
std::string fenced(const std::string& calls) { return in_window("0-2: Win_fence\n" + calls + "\n0-2: Win_fence"); }
std::string put_at(int displacement, int line) {
  return "Put to=0 count=1 type=int disp=" + std::to_string(displacement) + " @w.c:" + std::to_string(line);
}
std::string locked_put(int line, const std::string& mode = "") {
  return "Win_lock to=0 " + mode + "; " + put_at(0, line) + "; Win_unlock to=0";
}
std::size_t conflicts_of(const std::string& text) { return count_of(checked(text), Kind::buffer_conflict); }

TEST(WindowConflicts, NameBothOriginsAndLines) {
  const Finding found = the(Kind::buffer_conflict, checked(fenced("2: " + put_at(3, 1) + "\n1: " + put_at(3, 2))));
  EXPECT_EQ(found.severity, Severity::error);
  EXPECT_THAT(found.culprits, testing::ElementsAre("1", "2"));
  EXPECT_THAT(found.summary, testing::AllOf(testing::HasSubstr("w.c:1"), testing::HasSubstr("w.c:2")));
}

TEST(WindowConflicts, NeedACommonByteAndAWrite) {
  EXPECT_THAT(checked(fenced("1: " + put_at(3, 1) + "\n2: " + put_at(4, 2))), IsClean());
  EXPECT_THAT(checked(fenced("1-2: Get to=0 count=1 type=int disp=3")), IsClean());
  EXPECT_EQ(conflicts_of(fenced("1: " + put_at(3, 1) + "\n2: Get to=0 count=4 type=int disp=0")), 1);
}

TEST(WindowConflicts, SpareInterleavedColumns) {
  const std::string column = "type column signature=int*4 extent=52 true-extent=52 layout=0,4,1,4,16\n";
  const std::string put = "Put to=0 count=4 type=int target-count=1 target-type=column disp=";
  EXPECT_THAT(checked(column + fenced("1-2: " + put + "rank")), IsClean());
  EXPECT_EQ(conflicts_of(column + fenced("1: " + put + "1\n2: " + put_at(9, 2))), 1);
}

TEST(WindowConflicts, SpareAccumulatesThatMayMeet) {
  const std::string add = "Accumulate to=0 count=1 disp=0 type=";
  EXPECT_THAT(checked(fenced("1-2: " + add + "int")), IsClean());
  EXPECT_EQ(conflicts_of(fenced("1: " + add + "int\n2: " + add + "float")), 1);
  EXPECT_EQ(conflicts_of(fenced("1: " + add + "int\n2: " + put_at(0, 2))), 1);
}

TEST(WindowConflicts, AreOrderedByFencesLocksAndMessages) {
  EXPECT_THAT(checked(fenced("1: " + put_at(0, 1) + "\n0-2: Win_fence\n2: " + put_at(0, 2))), IsClean());
  EXPECT_THAT(checked(in_window("1-2: " + locked_put(1, "exclusive"))), IsClean());
  EXPECT_THAT(checked(in_window("1: " + locked_put(1) + "; Send to=2\n2: Recv from=1; " + locked_put(2))), IsClean());
  EXPECT_EQ(conflicts_of(in_window("1-2: " + locked_put(1))), 1);
  EXPECT_EQ(conflicts_of(fenced("1: " + put_at(0, 1) + "\n0-2: Barrier\n2: " + put_at(0, 2))), 1);
}

TEST(WindowConflicts, OfOneOriginNeedAFullFlush) {
  const auto with = [](const std::string& flush) {
    return in_window("1: Win_lock_all; " + put_at(0, 1) + "; " + flush + " to=0; " + put_at(0, 2) + "; Win_unlock_all");
  };
  EXPECT_THAT(checked(with("Win_flush")), IsClean());
  EXPECT_EQ(conflicts_of(with("Win_flush_local")), 1);
}

TEST(WindowConflicts, AreFoundInAnotherOrderOfWildcards) {
  const Report report = checked(in_window("1: " + locked_put(1) + "; Send to=2\n0: Send to=2\n" +
                                          "2: Recv from=any ignore-status @w.c:5 -> from=1; " + locked_put(2) +
                                          "; Recv from=any ignore-status @w.c:6 -> from=0"));
  EXPECT_NE(the(Kind::buffer_conflict, report).evidence, Evidence::observed);
  EXPECT_NE(verdict_of(report), Verdict::pass);
}

TEST(WindowConflicts, AreNotForetoldForAccessesThatFollowTheSender) {
  const auto served = [](const std::string& worker) {
    return "Recv from=any @w.c:5 -> from=" + worker + "; Win_lock to=0; Get to=0 count=1 type=int disp=" + worker +
           " @w.c:6; Win_unlock to=0\n";
  };
  EXPECT_THAT(
      checked(in_window("1-2: Win_lock to=0; Put to=0 count=1 type=int disp=rank; Win_unlock to=0; Send to=0\n0: " +
                        served("1") + served("2"))),
      IsClean());
}

std::string handed_over(const std::string& after_put, const std::string& look) {
  return "0-2: Win_allocate memory=400,4 -> data; Win_allocate memory=400,4 -> flags; Win_lock_all data; Win_lock_all "
         "flags\n"
         "1: Put data to=0 count=1 type=int disp=0 @w.c:1; " +
         after_put + "\n2: " + look +
         "; Get data to=0 count=1 type=int disp=0 @w.c:2\n"
         "0-2: Win_unlock_all data; Win_unlock_all flags; Win_free flags; Win_free data";
}

TEST(WindowConflicts, MayBeOrderedByAFlagOnlyIfTheDataWasFlushedBeforeIt) {
  const std::string flag = "Accumulate flags to=0 count=1 type=int disp=1 op=replace; Win_flush flags to=0";
  const std::string table = "Get_accumulate flags to=0 count=100 type=int disp=0 op=no_op; Win_flush flags to=0";
  const Report flushed = checked(handed_over("Win_flush data to=0; " + flag, table));
  EXPECT_THAT(flushed, IsClean());
  EXPECT_THAT(flushed.notes, has_line_with("only a value in a window could order"));
  for (const char* too_little : {"", "Win_flush_local data to=0; ", "Win_flush data to=2; "})
    EXPECT_EQ(conflicts_of(handed_over(too_little + flag, table)), 1) << too_little;
}

TEST(WindowConflicts, AreNoPassIfNoValueThatIsReadCouldBeAFlag) {
  const std::string flush = "; Win_flush flags to=0";
  const std::string set = "Win_flush data to=0; Put flags to=0 count=1 type=int disp=1" + flush;
  const std::string ticket = "Fetch_and_op flags to=0 count=1 type=int disp=0 op=sum" + flush;
  for (const std::string& text : {handed_over(set, "Get flags to=0 count=1 type=int disp=2" + flush),
                                  handed_over("Win_flush data to=0; " + ticket, ticket)}) {
    const Report report = checked(text);
    EXPECT_EQ(the(Kind::buffer_conflict, report).evidence, Evidence::possible) << text;
    EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
  }
}

TEST(WindowConflicts, AreNotOrderedByOneAnother) {
  std::string text = "0-2: Win_allocate memory=400,4; Win_lock_all\n1-2: repeat 2 {";
  for (const char* cell : {"0", "1"})
    text += fmt::format(
        "Get to=0 count=1 type=int disp={0} @w.c:1; Win_flush to=0; Put to=0 count=1 type=int disp={0} @w.c:2; "
        "Win_flush to=0;",
        cell);
  const Report report = checked(text + "}\n0-2: Win_unlock_all; Win_free");
  EXPECT_NE(verdict_of(report), Verdict::pass);
  EXPECT_THAT(report.notes, testing::Not(has_line_with("only a value in a window could order")));
}

// Rank 2 reads the flag at 1 ms, or at 9 ms, and rank 1 has written the data and set it by 6 ms.
TEST(WindowConflicts, AreNoPassIfTheFlagWasReadBeforeItCanHaveBeenSet) {
  const auto verdict_with_look_at = [](const std::string& time) {
    return verdict_of(checked("0-2: process host=n\n" +
                              handed_over("Win_flush data to=0 at=5ms; Accumulate flags to=0 count=1 type=int "
                                          "disp=1 op=replace at=6ms; Win_flush flags to=0",
                                          "Fetch_and_op flags to=0 count=1 type=int disp=1 op=no_op at=" + time +
                                              "; Win_flush flags to=0; compute 20ms")));
  };
  EXPECT_EQ(verdict_with_look_at("1ms"), Verdict::inconclusive);
  EXPECT_EQ(verdict_with_look_at("9ms"), Verdict::pass);
}

TEST(WindowConflicts, MayBeOrderedByAStoreAfterASyncThatIsNotLogged) {
  std::string text = handed_over("Win_flush data to=0", "Win_sync flags");
  text.insert(text.find("1: Put"), "1: Win_sync flags\n");
  EXPECT_EQ(verdict_of(checked(text)), Verdict::inconclusive);
  text.insert(text.rfind(" memory="), "_shared");
  EXPECT_THAT(checked(text), IsClean());
}

TEST(WindowConflicts, AreABlindSpotOfATraceWithoutDisplacements) {
  const Report report = checked(fenced("1-2: Put to=0"));
  EXPECT_THAT(report, IsClean());
  EXPECT_THAT(report.notes, has_line_with("lacks their displacements"));
}

TEST(Displacements, LieInsideTheWindow) {
  EXPECT_THAT(checked(fenced("1: " + put_at(15, 1))), IsClean());
  for (const int outside : {16, -1}) {
    EXPECT_THAT(the(Kind::invalid_argument, checked(fenced("1: " + put_at(outside, 1)))).summary,
                testing::HasSubstr("outside the window of rank 0"));
  }
}

Report gathered(const std::string& count, const std::string& displacements, const WhatIf& what_if = {}) {
  return checked("0: Gatherv type=char counts=" + count + "," + count + "," + count + " displs=" + displacements +
                     " @g.c:1\n1-2: Gatherv type=char count=" + count + " @g.c:1",
                 what_if);
}

TEST(Displacements, OfAReceiveMayBeNegativeButNeitherWrapNorOverlap) {
  EXPECT_THAT(gathered("4", "4,0,-4"), IsClean());
  EXPECT_THAT(the(Kind::invalid_argument, gathered("4", "0,4,7")).summary,
              testing::HasSubstr("blocks 1 and 2 overlap"));
  EXPECT_THAT(the(Kind::invalid_argument, gathered("1100000000", "0,1100000000,-2094967296")).advice,
              has_line_with("MPI_Gatherv_c"));
}

TEST(Displacements, OverflowInAWhatIfBeforeTheCountsDo) {
  EXPECT_THAT(gathered("1024", "0,1024,2048", {.scale_messages = 1000}).notes, has_line_with("first int to overflow"));
  const Finding found = the(Kind::invalid_argument, gathered("1024", "0,1024,2048", {.scale_messages = 1500000}));
  EXPECT_THAT(found.summary, testing::HasSubstr("displacement"));
  EXPECT_EQ(found.threshold, Bytes{1U << 30U});
}

}  // namespace
}  // namespace mpirewind::audited
