#include "tools/report/text_report.hpp"

#include <gmock/gmock.h>

#include "tests/support/sample_reports.hpp"
#include "tools/report/groups.hpp"

namespace mpirewind {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string folded(const std::vector<std::string>& names) { return fold_processes(names); }

TEST(FoldProcesses, MakesRanges) {
  EXPECT_EQ(folded({"3"}), "rank 3");
  EXPECT_EQ(folded({"10", "2", "0", "1", "2", "8"}), "ranks 0-2, 8, 10");
  EXPECT_EQ(folded({"0", "2", "3", "4"}), "ranks 0, 2-4");
  EXPECT_EQ(folded({"1", "3", "5", "7", "9"}), "ranks 1, 3, ..., 9");
  EXPECT_EQ(folded({"1:1", "1", "1:0"}), "ranks 1, 1:0-1");
  EXPECT_EQ(folded({"1:0", "2:0", "3:0", "4:0", "5:0"}), "ranks 1:0, 2:0, ..., 5:0");
}

TEST(FoldProcesses, CountsWhatItLeavesOut) {
  std::vector<std::string> squares;
  for (int root = 2; root < 102; ++root) squares.push_back(std::to_string(root * root));
  EXPECT_EQ(folded(squares), "ranks 4, 9, 16, 25, 36, 49, 64, 81 and 92 more");
}

TEST(TextReport, TellsTheWholeStory) {
  Report report = sample::report_of({sample::ring_deadlock(2, 512)});
  report.findings[0].witness = "deadlock-5c1e.witness";
  EXPECT_EQ(to_text(report, {.trace_path = "my run"}),
            R"(error[deadlock]: each rank waits in MPI_Send for the next to receive
  predicted: this run finished only because its 64-byte messages were buffered
  at fault: the application

  rank 0       MPI_Send(64 B, dest=1)          halo.c:41 in exchange()
  rank 1       MPI_Send(64 B, dest=0)          halo.c:41 in exchange()
                 called from main.c:7 in main()
  ranks 2-511  wait for them in MPI_Allreduce  step.c:88 in step()
                 called from main.c:7 in main()

  hangs from  4,041 B on Open MPI 4.1 shared memory (recorded here)
             65,481 B on Open MPI 4.1 TCP
  try: use MPI_Sendrecv
  see it: mpirewind replay 'my run' --witness deadlock-5c1e.witness

fail: 1 error
  trace: 4 processes, 1,200 calls, recorded on Open MPI v4.1.4
  search: complete, 1 schedule
)");
}

TEST(TextReport, StaysOneScreenAtAnySize) {
  Report report = sample::report_of({sample::ring_deadlock(32768, 65536)});
  for (Site& site : report.findings[0].sites) {
    if (site.victim) site.stack[0].line = std::stoul(site.process) % 100 + 1;
  }
  const std::string text = to_text(report, {});
  EXPECT_LE(std::ranges::count(text, '\n'), 32) << text;
  EXPECT_THAT(text, HasSubstr("ranks 2-32767"));
  EXPECT_THAT(text, HasSubstr("at 95 other places"));
}

TEST(TextReport, PutsTheOddOneOutFirstAndARequestBelowItsWait) {
  const Stack wait = sample::stack_at("a.c", 12, "f");
  const Finding finding{.culprits = {"0", "1", "2"},
                        .sites = {{"0", "MPI_Wait", "MPI_Wait()", wait},
                                  {"1", "MPI_Wait", "MPI_Wait()", wait},
                                  {"2", "MPI_Barrier", "MPI_Barrier()"},
                                  {"0", "MPI_Irecv", "for MPI_Irecv()", sample::stack_at("a.c", 10, "f")}}};
  EXPECT_THAT(to_text(finding, {}), HasSubstr(R"(
  rank 2     MPI_Barrier()
  ranks 0-1  MPI_Wait()       a.c:12 in f()
               called from main.c:7 in main()
  rank 0     for MPI_Irecv()  a.c:10 in f()

)"));
}

TEST(TextReport, CountsTheFindingsThatItLeavesOut) {
  const Report report = sample::report_of(std::vector(20, sample::leak()));
  const std::string text = to_text(report, {});
  EXPECT_LE(std::ranges::count(text, '\n'), 60) << text;
  EXPECT_THAT(text, HasSubstr("and 8 more; --verbose"));  // four of eleven lines fit, and then eight headlines
  EXPECT_THAT(to_text(report, {}, {.verbose = true}), Not(HasSubstr("--verbose")));
}

TEST(TextReport, ReachesTheApplicationThroughALibraryWithoutLines) {
  Finding finding = sample::leak();
  Stack& stack = finding.sites[0].stack;
  stack.insert(stack.begin(), {{.module = "/lib/libblacs.so", .offset = 0x5a10},
                               {.module = "/lib/libblacs.so", .function = "Cdgsum2d"}});
  const std::string text = to_text(finding, {});
  EXPECT_THAT(text, HasSubstr("Cdgsum2d, from grid.c:12 in make_grid()"));
  EXPECT_THAT(text, Not(HasSubstr("through")));
  EXPECT_THAT(to_text(finding, {}, {.verbose = true}),
              HasSubstr("through libblacs.so+0x5a10 < libblacs.so+0x0 in Cdgsum2d()"));
}

TEST(TextReport, NamesCannotSteerTheTerminal) {
  Finding finding = sample::ring_deadlock(2, 3);
  finding.summary = finding.sites[0].text = finding.sites[2].stack[1].function = finding.advice[0] = "\033[2J\r";
  Report report = sample::report_of({finding});
  report.trace.library = "\033]0;title\a";
  const std::string text = to_text(report, {.trace_path = "\033"});
  EXPECT_EQ(text.find_first_of("\033\r\a"), std::string::npos);
  EXPECT_THAT(to_text(report, {}, {.colour = true}),
              testing::AllOf(HasSubstr("\033[1;31merror"), Not(HasSubstr("\033[2J"))));
}

TEST(TextReport, SaysWhyItIsInconclusiveAndHowToSettleIt) {
  Report report = sample::report_of({sample::ring_deadlock(2, 2)});
  report.findings[0].evidence = Evidence::possible;
  report.findings[0].severity = Severity::warning;
  report.findings[0].witness = "it's";
  report.suppressions = {{"known:2", "leak call=MPI_Isend"}};
  const std::string text = to_text(report, {});
  EXPECT_THAT(text, HasSubstr("inconclusive: no error, 1 warning; 1 possible finding to settle"));
  EXPECT_THAT(text, HasSubstr("mpirewind confirm 'it'\\''s' -- LAUNCHER ARGS..."));
  EXPECT_THAT(text, HasSubstr("unused suppression: known:2: leak call=MPI_Isend"));
}

}  // namespace
}  // namespace mpirewind
