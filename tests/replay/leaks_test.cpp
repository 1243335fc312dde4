#include <fmt/core.h>

#include "tests/support/audited.hpp"

namespace mpirewind::audited {
namespace {

std::string leaky_steps(int steps) {
  return fmt::format("0-1: repeat {} {{ Comm_dup @a.c:1 -> work; Comm_split @a.c:2; Comm_free work @a.c:3 }}", steps);
}

TEST(Leaks, AWaitThatFailedMayHaveCompletedAnyOfItsRequests) {
  const Report report = checked("0: Irecv from=1 bytes=4 -> a; Waitsome a -> error=truncate\n1: Send to=0 bytes=8");
  EXPECT_EQ(count_of(report, Kind::leak), 0);
}

TEST(Leaks, AReductionOperationMustBeFreed) {
  const std::string loop = "0-1: repeat 12 { Op_create @a.c:1; Allreduce op=user @a.c:2; ";
  const Finding finding = the(Kind::leak, checked(loop + "}"));
  EXPECT_EQ(finding.severity, Severity::error);
  EXPECT_THAT(finding.summary, testing::HasSubstr("1 reduction operation from MPI_Op_create"));
  EXPECT_THAT(finding.advice, has_line_with("MPI_Op_free"));
  EXPECT_THAT(checked(loop + "Op_free @a.c:3 }"), IsClean());
}

TEST(Leaks, WhatIsReleasedIsNoLeak) {
  EXPECT_THAT(
      checked(R"(0-1: repeat 20 { Comm_dup -> c; Comm_group -> g; Irecv from=next -> r; Isend to=next -> s; Wait r
                           Request_free s; Group_free g; Comm_free c })"),
      IsClean());
}

TEST(Leaks, OneObjectLeftOverIsAWarning) {
  const Finding leak = the(Kind::leak, checked("0-1: Comm_dup @a.c:1 -> c; repeat 50 { Barrier c @a.c:2 }"));
  EXPECT_EQ(leak.severity, Severity::warning);
  EXPECT_EQ(leak.summary, "ranks 0 and 1 never release 1 communicator from MPI_Comm_dup, each");
  EXPECT_THAT(leak.advice, has_line_with("MPI_Comm_free"));
}

TEST(Leaks, GrowthIsAnErrorFromTenCyclesOn) {
  EXPECT_EQ(the(Kind::leak, checked(leaky_steps(9))).severity, Severity::warning);
  const Finding leak = the(Kind::leak, checked(leaky_steps(10)));
  EXPECT_EQ(leak.severity, Severity::error);
  EXPECT_EQ(leak.evidence, Evidence::observed);
  EXPECT_EQ(leak.sites.front().call, "MPI_Comm_split");
  EXPECT_THAT(leak.growth->by_cycle, testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
}

TEST(Leaks, MoreCyclesMakeItAPredictedError) {
  const Finding leak = the(Kind::leak, checked(leaky_steps(3), {.cycles = 10}));
  EXPECT_EQ(leak.severity, Severity::error);
  EXPECT_EQ(leak.evidence, Evidence::predicted);
}

// Cycle c holds c - 1 leaked communicators and two new ones, which first exceeds a ceiling of n when c is n.
TEST(Leaks, EachLibraryHasItsFirstFailingCycle) {
  const Finding leak = the(Kind::leak, checked(on_open_mpi + leaky_steps(12)));
  EXPECT_EQ(leak.first_failing_cycle, 65532);
  std::map<std::string, std::uint64_t> cycles;
  for (const FailingCycle& failing : leak.failing_cycles) cycles[failing.library] = failing.cycle;
  EXPECT_EQ(cycles["MPICH 4.0"], 2046);
  EXPECT_EQ(cycles["Intel MPI 2021"], 32766);
  EXPECT_EQ(the(Kind::leak, checked(on_open_mpi + leaky_steps(12), {.library = "mpich-4.0"})).first_failing_cycle,
            2046);
}

// The one made before the loop takes the id that cycle 2,046 needs.
TEST(Leaks, WhatWasMadeBeforeTheLoopCountsTowardsTheCeiling) {
  const Finding leak = the(Kind::leak, checked(on_mpich + R"(0-1: Comm_split @a.c:1 -> c
      repeat 12 { repeat 3 { Allreduce @a.c:2 }; Comm_dup @a.c:3 }; Comm_free c)"));
  EXPECT_EQ(leak.severity, Severity::error);
  EXPECT_EQ(leak.first_failing_cycle, 2046);
}

TEST(Leaks, ASetUpLoopIsOnlyAWarning) {
  for (const char* text : {
           "0-1: repeat 30 { Comm_dup @a.c:1 }; repeat 5 { Allreduce @a.c:2 }",
           "0-1: Comm_dup @a.c:1 -> c; repeat 15 { Comm_dup world @a.c:1 }; Allreduce c @a.c:2",
           "0-1: repeat 26 { Type_vector @a.c:1 }; Sendrecv to=next from=next @a.c:2",
           "0-1: repeat 12 as i { Send_init to=null tag=i @a.c:1 }; Startall @a.c:2; Waitall @a.c:3",
           "0-1: repeat 15 { Comm_split @a.c:1; Bcast @a.c:2 }; repeat 40 { Allreduce @a.c:3 }",
       }) {
    EXPECT_EQ(the(Kind::leak, checked(text)).severity, Severity::warning) << text;
  }
}

TEST(Leaks, AStepThatReducesNowAndThenIsStillOneCycle) {
  const Finding leak =
      the(Kind::leak, checked("0-1: repeat 4 { repeat 5 { Type_vector @a.c:1; Barrier @a.c:2 }; Allreduce @a.c:3 }"));
  EXPECT_EQ(leak.severity, Severity::error);
  EXPECT_EQ(leak.growth->by_cycle.size(), 20);
}

TEST(Leaks, GrowthThatHasStoppedIsOnlyAWarning) {
  const Report report = checked("0-1: repeat 12 { Allreduce @a.c:1; Comm_dup @a.c:2 }; repeat 12 { Allreduce @a.c:1 }");
  EXPECT_EQ(the(Kind::leak, report).severity, Severity::warning);
}

TEST(Leaks, ForgottenRequestsGrow) {
  const Finding leak = the(Kind::leak, checked("0: repeat 50 { Isend to=1 @a.c:1 }; Recv from=1 @a.c:2\n"
                                               "1: repeat 50 { Recv from=0 @a.c:3 }; Send to=0 @a.c:4"));
  EXPECT_EQ(leak.severity, Severity::error);
  EXPECT_EQ(leak.summary, "rank 0 leaks 1 request from MPI_Isend in every cycle");
}

TEST(Leaks, ARunThatWasCutShortStillNeedsItsObjects) {
  const Report hung = checked(
      "0: Comm_dup self; repeat 2000 { Irecv from=1 @a.c:1 }; Waitall -> unfinished\n1: Recv from=0 -> unfinished");
  EXPECT_EQ(count_of(hung, Kind::leak), 0);
  EXPECT_EQ(the(Kind::leak, checked(leaky_steps(40) + "; stopped")).severity, Severity::warning);
  EXPECT_EQ(the(Kind::leak, checked(leaky_steps(1000) + "; stopped")).severity, Severity::error);
}

TEST(Leaks, AChildThatIsNeverDisconnectedIsALeakAndOneThatIsFreedAWarning) {
  const std::string children = "\n1-12:0: Comm_get_parent -> p; Send p to=0";
  const Finding kept =
      the(Kind::leak, checked("0: repeat 12 { Comm_spawn self @a.c:1 -> c; Recv c from=0 @a.c:2 }" + children));
  EXPECT_EQ(kept.severity, Severity::error);
  EXPECT_EQ(kept.summary, "rank 0 leaks 1 communicator and 1 connected job from MPI_Comm_spawn in every cycle");
  EXPECT_THAT(kept.advice, has_line_with("MPI_Comm_disconnect"));
  const Report freed =
      checked("0: repeat 12 { Comm_spawn self @a.c:1 -> c; Recv c from=0 @a.c:2; Comm_free c @a.c:3 }" + children);
  EXPECT_EQ(the(Kind::leak, freed).severity, Severity::warning);
}

TEST(Leaks, MeasuredGrowthStandsBesideTheModels) {
  const Report report = checked(on_open_mpi + "0: repeat 11 as i { Comm_dup usage=20+2*i,1000000+8192*i @a.c:1 }");
  EXPECT_THAT(
      the(Kind::leak, report).notes,
      has_line_with("grew by 2 descriptors and 8 KiB a cycle; the model of Open MPI 4.1 has 0 descriptors and 7.3"));
}

}  // namespace
}  // namespace mpirewind::audited
