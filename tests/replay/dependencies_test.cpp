// Faults whose MPI calls a library makes: whose they are, and what a suppression of that library hides.
#include <fmt/core.h>

#include "tests/support/checking.hpp"
#include "tools/report/suppressions.hpp"

namespace mpirewind {
namespace {

// Declares the site @NAME: a place in libgrid's `function`, which main() calls from this line.
std::string library_site(const std::string& name, const std::string& function, int line) {
  return fmt::format(
      "frame {0} function={0} module=/usr/lib/libgrid.so.1\nframe {0} function={1} module=/usr/lib/libgrid.so.1\n"
      "frame {0} file=app.c line={2} function=main module=/app\n",
      name, function, line);
}

const std::string grid_sites = library_site("out", "grid_exchange", 10) + library_site("in", "grid_exchange", 10) +
                               library_site("put", "grid_send", 20) + library_site("get", "grid_receive", 21) +
                               library_site("sum", "grid_sum", 30) + library_site("again", "grid_sum", 31);
const std::string exchange_in_library = "0-1: Send to=next @out; Recv from=prev @in\n";
const std::string exchange_by_program = "0-1: Send to=next @put; Recv from=prev @get\n";

Finding only_finding(const std::string& calls) {
  const Report report = check_text(grid_sites + calls);
  EXPECT_THAT(outline(report), testing::SizeIs(1));
  return report.findings.at(0);
}

Verdict verdict_with(const std::string& entries, const std::string& calls) {
  Report report = check_text(grid_sites + calls);
  suppress(report, parse_suppressions(entries, "known"));
  return verdict_of(report);
}

TEST(Dependencies, AreBlamedForWhatHappensInsideOneCallOfAllRanks) {
  const Finding deadlock = only_finding(exchange_in_library);
  EXPECT_EQ(deadlock.blame, Blame::dependency);
  EXPECT_EQ(deadlock.dependency, "libgrid");
  EXPECT_THAT(deadlock.advice, testing::Contains(testing::HasSubstr("arguments of grid_exchange at app.c:10")));
}

TEST(Dependencies, AreNotBlamedForTheOrderOfTheProgramsCalls) {
  EXPECT_EQ(only_finding(exchange_by_program).blame, Blame::application);
}

TEST(Dependencies, AreNotBlamedIfARankMakesAnotherCall) {
  EXPECT_EQ(only_finding("0: Allreduce @sum; Allreduce @again -> unfinished; stopped quiet=9s\n"
                         "1: Allreduce @sum; Finalize @app.c:40 -> unfinished; stopped quiet=9s")
                .blame,
            Blame::application);
}

TEST(Dependencies, AreNotBlamedForWhereTheProgramPutsItsOwnCalls) {
  EXPECT_EQ(only_finding("source app.c\n0: Bcast @sum; Send to=1 @app.c:5\n1: Recv from=0 @app.c:6; Bcast @sum").blame,
            Blame::application);
  EXPECT_EQ(only_finding("source app.c\nranks 3\n0: Bcast @sum\n1-2: Reduce @again").blame, Blame::application);
}

TEST(Dependencies, AreNotBlamedForValuesThatTheProgramMayHavePassed) {
  for (const char* calls :
       {"0: Bcast root=0 @sum\n1: Bcast root=1 @sum", "0: Allreduce op=sum @sum\n1: Allreduce op=max @sum",
        "0-2: Sendrecv to=next from=next @out -> unfinished; stopped quiet=9s"})
    EXPECT_EQ(only_finding(calls).blame, Blame::unknown) << calls;
}

TEST(Dependencies, AreNotBlamedIfAllRanksMayHavePassedOneWrongNumber) {
  const std::string source = "source app.c settings=10-10\n";
  EXPECT_EQ(only_finding(source + "0-1: Send to=next @out; Barrier @in").blame, Blame::unknown);
  EXPECT_EQ(only_finding(source + "0: Barrier @out\n1: Allreduce @in").blame, Blame::unknown);
  EXPECT_EQ(only_finding(source + exchange_in_library).blame, Blame::dependency);
}

TEST(Dependencies, ThatAreLinkedInShowByTheirLackOfLines) {
  const std::string linked =
      "frame in2 function=grid_end module=/app\nframe in2 file=app.c line=9 function=main module=/app\n"
      "0-1: Send to=next @in2; Recv from=prev @in2\n";
  EXPECT_EQ(only_finding(linked).blame, Blame::dependency);
  const std::string entry = suppressions_for(only_finding(linked)).at(0);
  EXPECT_EQ(entry, "deadlock call=MPI_Send file=app.c function=main through=grid_end");
  EXPECT_EQ(verdict_with(entry, linked), Verdict::pass);
  EXPECT_EQ(verdict_with(entry, linked + "0-1: Send to=next @app.c:6:main; Recv from=prev @app.c:7:main"),
            Verdict::fail);
}

TEST(Dependencies, AreBlamedForLeavingACallEarlyOnlyIfTheProgramCannotHaveRepeatedIt) {
  const std::string calls =
      "0: Allreduce @sum; Allreduce @sum -> unfinished; stopped quiet=9s\n"
      "1: Allreduce @sum; Finalize @app.c:40 -> unfinished; stopped quiet=9s";
  EXPECT_EQ(only_finding("source app.c\n" + calls).blame, Blame::dependency);
  EXPECT_EQ(only_finding("source app.c loops=29-30\n" + calls).blame, Blame::unknown);
  EXPECT_EQ(only_finding(calls).blame, Blame::unknown);
}

TEST(Dependencies, AreNotBlamedIfSomeRanksMayHaveMadeACallThatLeavesNoSign) {
  const std::string calls = "0: Barrier @out\n1: Allreduce @in";
  EXPECT_EQ(only_finding("source app.c\n" + calls).blame, Blame::dependency);
  EXPECT_EQ(only_finding("source app.c by-rank=7-7\n" + calls).blame, Blame::unknown);
  EXPECT_EQ(only_finding(calls).blame, Blame::unknown);
  EXPECT_EQ(only_finding("source app.c by-rank=7-7\n" + exchange_in_library).blame, Blame::dependency);
}

TEST(Dependencies, MayKeepAnObjectButNotPileThemUp) {
  EXPECT_EQ(only_finding("0-1: Comm_dup world @sum").blame, Blame::unknown);
  EXPECT_EQ(only_finding("0-1: repeat 20 { Comm_dup world @sum; Barrier world @app.c:35 }").blame, Blame::application);
}

TEST(Dependencies, SuppressedHideNoFaultOfTheProgram) {
  const std::string entry = "deadlock function=grid_exchange\ndeadlock module=libgrid.so*";
  EXPECT_EQ(verdict_with(entry, exchange_in_library), Verdict::pass);
  EXPECT_EQ(verdict_with(entry, exchange_by_program), Verdict::fail);
  EXPECT_EQ(verdict_with(entry, exchange_in_library + exchange_by_program), Verdict::fail);
}

TEST(Dependencies, AreNotBlamedForAStrayMessageIfTheProgramPassesThemNeighbours) {
  const std::string calls = "0-1: Send to=next @out; Barrier @in";
  EXPECT_EQ(only_finding("source app.c\n" + calls).blame, Blame::dependency);
  EXPECT_EQ(only_finding("source app.c by-rank=10-10\n" + calls).blame, Blame::unknown);
  EXPECT_EQ(only_finding("source app.c by-rank=10-10\n" + exchange_in_library).blame, Blame::unknown);
}

TEST(Dependencies, ThatKeepAnObjectAreSuppressedWithoutTheProgramsOwnLeak) {
  const std::string kept = "0-1: Comm_dup world @sum\n";
  const std::string entry = suppressions_for(only_finding(kept)).at(0);
  EXPECT_EQ(verdict_with(entry, kept + "repeat 20 { Comm_dup world @app.c:34:main; Bcast world @app.c:35:main }"),
            Verdict::fail);
}

TEST(Dependencies, SuppressedAsAWholeHideNothingThatAWrongArgumentCouldExplain) {
  const std::string calls = "source app.c\n0-1: Send to=next @out; Barrier @in";
  EXPECT_EQ(verdict_with("unreceived-message module=libgrid.so*", calls), Verdict::fail);
  EXPECT_EQ(verdict_with("deadlock module=libgrid.so*", exchange_in_library), Verdict::fail);
  EXPECT_EQ(verdict_with("unreceived-message function=grid_*", calls), Verdict::fail);
  EXPECT_EQ(verdict_with("unreceived-message function=grid_exchange", calls), Verdict::pass);
  EXPECT_THAT(suppressions_for(only_finding(calls)),
              testing::ElementsAre("unreceived-message call=MPI_Send file=app.c function=main through=grid_exchange"));
  EXPECT_EQ(verdict_with("unreceived-message module=libgrid.so*", "0-1: Send to=next @out; Finalize @in"),
            Verdict::pass);
}

TEST(Dependencies, AreWhatAWrittenSuppressionNames) {
  EXPECT_THAT(suppressions_for(only_finding(exchange_in_library)),
              testing::ElementsAre("deadlock call=MPI_Send file=app.c function=main through=grid_exchange"));
  EXPECT_THAT(suppressions_for(only_finding(exchange_by_program)),
              testing::ElementsAre("deadlock call=MPI_Send file=app.c function=main through=grid_send"));
}

TEST(Dependencies, OfAJobThatFinishedCanBeSuppressedToAPass) {
  const std::string calls = "0-1: Send to=next @out; Finalize @in";
  const Finding unreceived = only_finding("library \"Open MPI v4.1.4\"\n" + calls);
  EXPECT_EQ(unreceived.blame, Blame::dependency);
  EXPECT_EQ(verdict_with(suppressions_for(unreceived).at(0), "library \"Open MPI v4.1.4\"\n" + calls), Verdict::pass);
}

}  // namespace
}  // namespace mpirewind
