#include "replay/suppressions.hpp"

#include <gmock/gmock.h>

#include "tests/support/sample_reports.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

bool suppresses(const std::string& entries, const Finding& finding) {
  Report report = sample::report_of({finding});
  suppress(report, parse_suppressions(entries, "known"));
  return report.findings.empty();
}

std::string complaint_about_suppression(const std::string& entries) {
  try {
    parse_suppressions(entries, "known");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Suppressions, MatchKindAndCallSite) {
  const Finding deadlock = sample::ring_deadlock(2, 4);
  EXPECT_TRUE(suppresses("deadlock call=MPI_Send file=halo.c function=exchange", deadlock));
  EXPECT_TRUE(suppresses("\n  DEADLOCK\tCall = mpi_send  # small\n", deadlock));
  EXPECT_TRUE(suppresses("deadlock file=src/h*.c", deadlock));
  EXPECT_TRUE(suppresses("deadlock module=app function=main", deadlock));
  EXPECT_FALSE(suppresses("leak file=halo.c", deadlock));
  EXPECT_FALSE(suppresses("deadlock file=alo.c", deadlock));
  EXPECT_FALSE(suppresses("deadlock file=halo.c function=main", deadlock)) << "these are two frames";
  EXPECT_FALSE(suppresses("deadlock file=step.c", deadlock)) << "only victims are there";
}

TEST(Suppressions, NeedEveryCulpritCovered) {
  Finding deadlock = sample::ring_deadlock(2, 2);
  deadlock.sites[1].stack = sample::stack_at("new.c", 5, "added");
  EXPECT_FALSE(suppresses("deadlock file=halo.c", deadlock));
  EXPECT_TRUE(suppresses("deadlock file=halo.c\ndeadlock file=new.c", deadlock));
}

TEST(Suppressions, WrittenOnesSurviveALineShift) {
  Finding leak = sample::leak();
  leak.sites[0].stack = sample::stack_at("my grid [2].c", 12, "Grid::operator[](char const*, \"x\")");
  const std::vector<std::string> entries = suppressions_for(leak);
  ASSERT_EQ(entries.size(), 1U);
  leak.sites[0].stack[0].line = 99;
  EXPECT_TRUE(suppresses(entries[0], leak));
  EXPECT_FALSE(suppresses(entries[0], sample::leak()));
}

TEST(Suppressions, CountTheirHits) {
  Report report = sample::report_of({sample::ring_deadlock(4, 4)});
  suppress(report, parse_suppressions("# known\ndeadlock file=halo.c\nleak call=MPI_Isend", "known"));
  ASSERT_EQ(report.suppressions.size(), 2U);
  EXPECT_EQ(report.suppressions[0].hits, 1U);
  EXPECT_EQ(report.suppressions[1].hits, 0U);
  EXPECT_EQ(report.suppressions[1].place, "known:3");
  EXPECT_EQ(verdict_of(report), Verdict::pass);
}

TEST(Suppressions, CannotMakeAHungRunPass) {
  Report report = sample::report_of({sample::ring_deadlock(2, 2)});
  report.findings[0].evidence = Evidence::observed;
  suppress(report, parse_suppressions("deadlock call=*", "known"));
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
}

TEST(Suppressions, NameTheLineAndCauseOfAMistake) {
  using testing::HasSubstr;
  EXPECT_EQ(complaint_about_suppression("\ndedlock call=*"),
            "known:2: unknown kind 'dedlock'; did you mean 'deadlock'?");
  EXPECT_THAT(complaint_about_suppression("leak fuction=f"), HasSubstr("did you mean 'function'?"));
  EXPECT_THAT(complaint_about_suppression("leak file=a.c line=3"), HasSubstr("lines shift"));
  EXPECT_THAT(complaint_about_suppression("leak halo.c"), HasSubstr("expected KEY=PATTERN"));
  EXPECT_THAT(complaint_about_suppression("leak"), HasSubstr("names no call site"));
  EXPECT_THAT(complaint_about_suppression("leak file=\"a b"), HasSubstr("quote is not closed"));
  EXPECT_THAT(complaint_about_suppression("leak file=a file=b"), HasSubstr("given twice"));
}

}  // namespace
}  // namespace mpirewind
