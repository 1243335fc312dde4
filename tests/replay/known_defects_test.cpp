#include <fmt/core.h>

#include "tests/support/audited.hpp"

namespace mpirewind::audited {
namespace {

std::string connect_cycles(int cycles, const char* server_end = "Close_port", const char* client_end = "") {
  return fmt::format(
      "0: Open_port port=p; repeat {0} {{ Comm_accept self port=p @a.c:1 -> c; Comm_disconnect c @a.c:2 }}; {1}\n"
      "1: repeat {0} {{ Comm_connect self port=p @a.c:3 -> c; Comm_disconnect c @a.c:2 }}; {2}",
      cycles, server_end, client_end);
}

std::string crash_after(int cycles) {
  return connect_cycles(cycles, "Comm_accept self port=p @a.c:1 -> unfinished; signalled SIGSEGV",
                        "Comm_connect self port=p @a.c:3 -> unfinished");
}

std::string shifted_allgather(int ranks) {
  return fmt::format("type slot signature=int extent=20 true-lb=10 true-extent=4\n0-{}: Allgather count=1 type=slot",
                     ranks - 1);
}

TEST(KnownDefects, ConnectCyclesFailAtTheSameCycleSimulatedOrForecast) {
  for (const auto analyse : {checked, replayed}) {
    EXPECT_THAT(analyse(connect_cycles(5), {.library = "intel-2021", .cycles = 2049}), IsClean());
    const Finding finding =
        the(Kind::library_defect, analyse(connect_cycles(5), {.library = "intel-2021", .cycles = 2050}));
    EXPECT_EQ(finding.severity, Severity::error);
    EXPECT_EQ(finding.blame, Blame::library);
    EXPECT_EQ(finding.first_failing_cycle, 2050);
    EXPECT_THAT(finding.notes, has_line_with("balanced"));
    EXPECT_THAT(finding.advice, has_line_with("I_MPI_SPAWN_EXPERIMENTAL=1"));
  }
}

TEST(KnownDefects, AShortRunWarnsOfItsOwnLibraryAndNotesOthers) {
  EXPECT_EQ(the(Kind::library_defect, checked(on_intel + connect_cycles(5))).severity, Severity::warning);
  const Report elsewhere = checked(on_open_mpi + connect_cycles(5));
  EXPECT_THAT(elsewhere, IsClean());
  EXPECT_THAT(elsewhere.notes, has_line_with("under Intel MPI 2021 cycle 2,050 would fail"));
}

TEST(KnownDefects, TheWorkaroundInTheRecordedSettingsIsHeeded) {
  EXPECT_THAT(checked(on_intel + "setting I_MPI_SPAWN_EXPERIMENTAL 1\n" + connect_cycles(5), {.cycles = 3000}),
              IsClean());
}

TEST(KnownDefects, ARecordingThatSurvivedTheTriggerIsClean) {
  EXPECT_THAT(checked(on_intel + connect_cycles(2100)), IsClean());
}

TEST(KnownDefects, ACrashThatFitsIsTheLibrarys) {
  const Finding crash = the(Kind::crash, checked(on_intel + crash_after(2049)));
  EXPECT_EQ(crash.blame, Blame::library);
  EXPECT_EQ(crash.first_failing_cycle, 2050);
  EXPECT_THAT(crash.notes, has_line_with("2,049 cycles before it were balanced"));
}

TEST(KnownDefects, TheDamageOfManyCallsMayShowACallSoonerOrMuchLater) {
  EXPECT_EQ(the(Kind::crash, checked(on_intel + crash_after(2048))).blame, Blame::library);
  const Finding late = the(
      Kind::crash, checked(on_intel + connect_cycles(2100, "Close_port; Finalize -> unfinished; signalled SIGABRT")));
  EXPECT_EQ(late.blame, Blame::library);
  EXPECT_THAT(late.notes, has_line_with("2,100 cycles before it were balanced"));
}

TEST(KnownDefects, ACrashThatDoesNotFitIsNobodysYet) {
  const Finding early = the(Kind::crash, checked(on_intel + crash_after(60)));
  EXPECT_EQ(early.blame, Blame::unknown);
  EXPECT_THAT(early.notes, has_line_with("resembles"));
  const Finding elsewhere = the(Kind::crash, checked(on_open_mpi + crash_after(2049)));
  EXPECT_EQ(elsewhere.blame, Blame::unknown);
  EXPECT_THAT(elsewhere.notes, has_line_with("balanced"));
}

TEST(KnownDefects, TheAllgatherOverrunFollowsTheAlgorithm) {
  for (const int ranks : {2, 4, 8})
    EXPECT_THAT(checked(shifted_allgather(ranks), {.library = "openmpi-1.4"}), IsClean());
  for (const auto analyse : {checked, replayed}) {
    const Finding finding = the(Kind::library_defect, analyse(shifted_allgather(9), {.library = "openmpi-1.4"}));
    EXPECT_THAT(finding.notes, has_line_with("the overrun is 10 B"));
    EXPECT_THAT(finding.notes, has_line_with("3, 5, 6, 7, 9"));
    EXPECT_THAT(analyse(shifted_allgather(9), {.library = "openmpi-4.1"}), IsClean());
    EXPECT_THAT(analyse("0-8: Allgather count=1 type=int", {.library = "openmpi-1.4"}), IsClean());
  }
}

TEST(KnownDefects, ALaterCrashIsBlamedOnTheOverrun) {
  const Report report = checked("library \"Open MPI v1.4.3\"\n" + shifted_allgather(9) + "\n1: signalled SIGSEGV");
  EXPECT_EQ(the(Kind::crash, report).blame, Blame::library);
  EXPECT_EQ(the(Kind::library_defect, report).evidence, Evidence::observed);
}

TEST(KnownDefects, TheFinalizeCrashNeedsTwoNodesAndItsTransport) {
  const std::string hello = "0-1: Barrier";
  EXPECT_THAT(replayed(hello, {.library = "intel-4.0"}), IsClean());
  EXPECT_EQ(count_of(replayed(hello, {.library = "intel-4.0", .ranks_per_node = 1}), Kind::library_defect), 1);
  EXPECT_THAT(replayed("setting I_MPI_FABRICS shm:dapl\n" + hello, {.library = "intel-4.0", .ranks_per_node = 1}),
              IsClean());
}

}  // namespace
}  // namespace mpirewind::audited
