#include "tools/report/suppressions.hpp"

#include <gmock/gmock.h>

#include "tests/support/checking.hpp"
#include "tests/support/sample_reports.hpp"
#include "tools/report/report_json.hpp"
#include "traces/error.hpp"
#include "traces/text.hpp"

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

Verdict verdict_with_all_suppressed(std::string_view trace) {
  Report report = check_text(trace);
  EXPECT_EQ(verdict_of(report), Verdict::fail) << trace;
  std::string entries;
  for (const Finding& finding : report.findings) {
    for (const std::string& entry : suppressions_for(finding)) entries += entry + '\n';
  }
  report = report_from_json(to_json(report), "a shard");
  suppress(report, parse_suppressions(entries, "known"));
  EXPECT_THAT(report.findings, testing::IsEmpty());
  return verdict_of(report);
}

TEST(Suppressions, CannotPassWhatWasNotChecked) {
  EXPECT_EQ(verdict_with_all_suppressed("0: Bcast root=0; Barrier\n1: Bcast root=1; Barrier"), Verdict::inconclusive);
  EXPECT_EQ(verdict_with_all_suppressed("0: Send to=1 bytes=8\n1: Recv from=0 bytes=4 -> error=truncate; exited 1"),
            Verdict::inconclusive);
  EXPECT_EQ(verdict_with_all_suppressed("0: Send to=1 count=1 type=int\n1: Recv from=0 count=1 type=float"),
            Verdict::pass);
}

TEST(Suppressions, CannotPassAReplayThatHung) {
  Report report = sample::report_of({sample::ring_deadlock(2, 2)});
  report.replay.emplace();
  suppress(report, parse_suppressions("deadlock call=*", "known"));
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
}

TEST(Suppressions, WrittenOnesMatchNamesOfAnyBytes) {
  for (const char* name : {"caf\xe9.c", "my caf\xe9.c", "tab\there\n.c", "no\u00a0break.c", "back\\slash .c"}) {
    Finding leak = sample::leak();
    leak.sites[0].stack = sample::stack_at(name, 12, name);
    const std::string entry = normalise_text(printable(suppressions_for(leak).at(0)));
    EXPECT_TRUE(suppresses(entry, leak)) << entry;
    EXPECT_TRUE(suppresses(entry, report_from_json(to_json(sample::report_of({leak})), "").findings.at(0))) << entry;
  }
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
