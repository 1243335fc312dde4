#include <fmt/core.h>

#include "models/random.hpp"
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

TEST(Leaks, AShortLoopThatWouldFailIfItWentOnIsNoPass) {
  EXPECT_EQ(the(Kind::leak, checked(leaky_steps(4))).evidence, Evidence::possible);
  EXPECT_EQ(verdict_of(checked(leaky_steps(4))), Verdict::inconclusive);
  EXPECT_EQ(verdict_of(checked(leaky_steps(4), {.cycles = 8})), Verdict::pass);
  const std::string steps = "0-1: repeat 4 { Comm_dup world @a.c:2; Bcast @a.c:3 }";
  EXPECT_EQ(verdict_of(checked("source a.c loops=1-4\n" + steps)), Verdict::inconclusive);
  EXPECT_EQ(verdict_of(checked("source a.c loops=1-4*4\n" + steps)), Verdict::pass);
}

TEST(Leaks, InALoopThatMayNotBeTheStepsAreOnlyPossible) {
  const std::string loops = "\n0-1: repeat 14 { Comm_dup world @a.c:2; Bcast @a.c:3 }; repeat 30 { Allreduce @a.c:7 }";
  EXPECT_EQ(verdict_of(checked("source a.c loops=1-4,6-8 steps=1-1" + loops)), Verdict::fail);
  EXPECT_EQ(verdict_of(checked("source a.c loops=1-4,6-8*30" + loops)), Verdict::fail);
  const std::string unnamed = "source a.c loops=1-4,6-8" + loops;
  EXPECT_EQ(verdict_of(checked(unnamed)), Verdict::inconclusive);
  EXPECT_EQ(verdict_of(checked(unnamed, {.cycles = 100'000})), Verdict::inconclusive);
  EXPECT_EQ(verdict_of(checked(unnamed, {.cycle_at = "a.c:1"})), Verdict::fail);
  EXPECT_EQ(verdict_of(checked(unnamed, {.cycle_at = "a.c:6"})), Verdict::pass);
}

TEST(Leaks, OneLateObjectIsNotCarriedOnAsBalanced) {
  const auto with_one_in = [](int step) {
    return checked(fmt::format("source a.c loops=1-4\n0-1: repeat {} {{ Bcast @a.c:2 }}; Comm_dup world @a.c:3; "
                               "repeat {} {{ Bcast @a.c:2 }}",
                               step, 9 - step),
                   {.cycles = 100'000});
  };
  EXPECT_THAT(with_one_in(6).doubts, has_line_with("MPI_Comm_dup at a.c:3 makes, too seldom"));
  EXPECT_EQ(verdict_of(with_one_in(2)), Verdict::pass);
}

TEST(Leaks, OneObjectFromALineThatComesRoundAgainIsNoPass) {
  const auto with = [](const std::string& facts, const std::string& after = "") {
    return verdict_of(checked(on_mpich + "source a.c loops=1-5 " + facts +
                              "\n0-1: Comm_dup world @a.c:3 -> c; repeat 5 { Bcast @a.c:4 }" + after));
  };
  EXPECT_EQ(with("occasional=2-3 periodic=2-3"), Verdict::inconclusive);
  EXPECT_EQ(with("occasional=2-3"), Verdict::pass);
  EXPECT_EQ(with("occasional=2-3 periodic=2-3 caches=2-3"), Verdict::pass);
  EXPECT_EQ(with("occasional=2-3 periodic=2-3", "; Comm_free c @a.c:7"), Verdict::pass);
}

TEST(Leaks, ALineThatLostItsFirstObjectBeforeTheLoopAndComesRoundIsNoPass) {
  EXPECT_EQ(verdict_of(checked(on_mpich + R"(source a.c loops=11-15 occasional=13-14 periodic=13-14
      0-1: Comm_dup world @a.c:2:regrid @a.c:10:main; repeat 3 { Bcast @a.c:12:main }
           Comm_dup world @a.c:2:regrid @a.c:14:main -> c; repeat 5 { Bcast c @a.c:12:main }; Comm_free c @a.c:16:main)")),
            Verdict::inconclusive);
}

TEST(Leaks, APauseInAShortLoopShowsNeitherAnEndNorAnEvenPace) {
  const std::string start = on_mpich + R"(source a.c loops=1-5
      0-1: repeat 4 { Comm_dup world @a.c:2; Bcast @a.c:3 }
           repeat 2 { Comm_dup world @a.c:2 -> c; Bcast @a.c:3; Comm_free c @a.c:4 })";
  EXPECT_EQ(verdict_of(checked(start)), Verdict::inconclusive);
  EXPECT_EQ(verdict_of(checked(start, {.cycles = 100'000})), Verdict::inconclusive);
  const Report resumed = checked(start + "; repeat 2 { Comm_dup world @a.c:2; Bcast @a.c:3 }", {.cycles = 100'000});
  EXPECT_THAT(the(Kind::exhaustion, resumed).notes, has_line_with("it fails"));
}

TEST(Leaks, ABranchThatWillAcquireAndHasNotRunYetBarsAPass) {
  const std::string steps =
      "source a.c loops=1-5 occasional=3-4 periodic=3-4 will-acquire=3-3\n0-1: repeat 8 { Bcast @a.c:2 }";
  EXPECT_EQ(verdict_of(checked(steps)), Verdict::inconclusive);
  EXPECT_THAT(checked(steps, {.cycles = 1000}).doubts, has_line_with("a.c:3 leads to a branch"));
}

TEST(Leaks, TheExitOfAWithBlockIsNoPassOfTheLoopAroundIt) {
  const Report report = checked(on_mpich + R"(source a.py loops=1-4,3-4 with=2-4
      0-1: repeat 20 { Comm_dup world @a.py:4:main }; Barrier @a.py:9:__exit__ @a.py:2:main)",
                                {.cycles = 3000});
  EXPECT_EQ(the(Kind::exhaustion, report).first_failing_cycle, 2047);
}

TEST(Leaks, AConstructorThatHasLostAnObjectAndWillRunAgainIsNoPass) {
  const std::string steps = "0-1: Comm_dup world @a.c:2:Field @a.c:9:main; repeat 4 { Bcast @a.c:11:main }";
  EXPECT_EQ(verdict_of(checked(on_mpich + "source a.c loops=10-13\n" + steps)), Verdict::pass);
  EXPECT_EQ(verdict_of(checked(on_mpich + "source a.c loops=10-13 will-run-again=1-3\n" + steps)),
            Verdict::inconclusive);
}

TEST(Leaks, EverMoreObjectsThatEachCycleReplacesAreOnlyPossible) {
  std::string steps = on_mpich + "source a.c loops=1-9,2-3,4-5\n0-1:";
  for (int step = 1; step <= 12; ++step) {
    for (int old = 1; old < step; ++old) steps += fmt::format(" Comm_free c{} @a.c:3;", old);
    for (int level = 1; level <= step; ++level) steps += fmt::format(" Comm_dup world @a.c:5 -> c{};", level);
    steps += " Bcast @a.c:8;";
  }
  EXPECT_EQ(verdict_of(checked(steps + " Barrier @a.c:10")), Verdict::inconclusive);
}

TEST(Leaks, TwoObjectsOfWhichOneCameLateAreNoPass) {
  const auto over = [](int later_steps) {
    return verdict_of(checked(on_mpich + fmt::format(R"(source a.c loops=1-5
        0-1: repeat 2 {{ Bcast @a.c:2; Bcast @a.c:2; Comm_dup world @a.c:3 }}; repeat {} {{ Bcast @a.c:2 }})",
                                                     later_steps)));
  };
  EXPECT_EQ(over(1), Verdict::inconclusive);
  EXPECT_EQ(over(50), Verdict::pass);
}

TEST(Leaks, ACycleThatMayBeSeveralStepsOrPartOfOneProvesNothingOfTheirCount) {
  const auto exhaustion = [](const std::string& source, std::uint64_t cycles) {
    return the(Kind::exhaustion,
               checked(on_mpich + "source a.c " + source + "\n0-1: repeat 12 { Comm_dup world @a.c:3; Bcast @a.c:4 }",
                       {.cycles = cycles}));
  };
  EXPECT_EQ(exhaustion("loops=1-6", 3000).evidence, Evidence::predicted);
  const Finding sparse = exhaustion("loops=1-6 occasional=2-4", 3000);
  EXPECT_EQ(sparse.evidence, Evidence::possible);
  EXPECT_THAT(sparse.notes, has_line_with("a cycle may be several steps"));
  const Finding nested = exhaustion("loops=1-6,2-5", 1000);
  EXPECT_EQ(nested.evidence, Evidence::possible);
  EXPECT_THAT(nested.notes, has_line_with("a cycle may be a part of a step"));
}

TEST(Leaks, ALineWhoseConditionCameRoundAndThatMadeNothingHasStopped) {
  EXPECT_EQ(verdict_of(checked(on_mpich + R"(source a.c loops=1-5 occasional=2-3 periodic=2-3
      0-1: Comm_dup world @a.c:3 -> c; repeat 2 { Barrier c @a.c:3; repeat 5 { Bcast @a.c:4 } })")),
            Verdict::pass);
}

TEST(Leaks, ALibrarysCacheThatFilledInItsFirstCallsIsBounded) {
  const auto after = [](int steps) {
    std::string text = on_mpich + "source a.c loops=1-3\n0-1: ";
    for (int step = 0; step < steps; ++step) {
      if (step < 3) text += fmt::format("Comm_dup world @/usr/lib/l.c:1:solve @a.c:2:main -> c{}\n", step);
      for (int level = 0; level <= std::min(step, 2); ++level)
        text += fmt::format("Allreduce c{} @/usr/lib/l.c:2:solve @a.c:2:main\n", level);
    }
    return verdict_of(checked(text, {.cycles = 100'000}));
  };
  EXPECT_EQ(after(3), Verdict::inconclusive);
  EXPECT_EQ(after(100), Verdict::pass);
}

TEST(Leaks, OneInEveryFewStepsIsAnError) {
  const Finding leak = the(Kind::leak, checked(on_mpich + R"(source a.c loops=1-9
      0-1: repeat 4 { Bcast @a.c:2; Bcast @a.c:2; Bcast @a.c:2; Comm_dup world @a.c:4 })"));
  EXPECT_EQ(leak.severity, Severity::error);
  EXPECT_EQ(leak.first_failing_cycle, 3 * 2047);
}

TEST(Leaks, ACycleThatReleasesItsObjectIsNotOneOfGrowth) {
  const Finding leak = the(Kind::leak, checked(R"(source a.c loops=1-9
      0-1: repeat 4 { repeat 3 { Comm_dup world @a.c:2; Bcast @a.c:3 }
                      Comm_dup world @a.c:2 -> c; Bcast @a.c:3; Comm_free c @a.c:5 })"));
  EXPECT_THAT(leak.basis, testing::HasSubstr("it grew in 12 cycles"));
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
           R"(type t signature=int*2
              0-1: repeat 15 { Type_vector @a.c:1; Bcast @a.c:2 }; repeat 9 { Bcast type=t @a.c:3 })",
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

TEST(Leaks, ALaterLoopChangesNothing) {
  for (const int results : {2, 20, 2000}) {
    const Finding leak =
        the(Kind::leak,
            checked(on_mpich +
                    fmt::format(
                        "0-1: repeat 200 {{ Comm_dup @a.c:1 -> c; Allreduce c @a.c:2 }}; repeat {} {{ Reduce @a.c:3 }}",
                        results)));
    EXPECT_EQ(leak.severity, Severity::error);
    EXPECT_EQ(leak.first_failing_cycle, 2047);
  }
}

const std::string hdf5_frames = R"(
  frame dup module=/usr/lib/libhdf5.so offset=1
  frame dup module=/usr/lib/libhdf5.so function=H5Fcreate
  frame dup file=a.c line=5 function=main
  frame open module=/usr/lib/libhdf5.so offset=2
  frame open module=/usr/lib/libhdf5.so function=H5Fcreate
  frame open file=a.c line=5 function=main
  frame close module=/usr/lib/libhdf5.so function=H5close
  frame close file=a.c line=9 function=main
)";

TEST(Leaks, ALibrarysObjectIsOneLeakThoughTheLibraryFreesItAtExit) {
  const Report report = checked(on_mpich + hdf5_frames + R"(
    0-1: repeat 12 { Comm_dup world @dup; File_open world @open; Bcast world @a.c:6:main }
         repeat 12 { File_sync @close; File_close @close; Comm_free @close })");
  const Finding leak = the(Kind::leak, report);
  EXPECT_EQ(leak.severity, Severity::error);
  EXPECT_EQ(leak.summary, "ranks 0 and 1 leak 1 communicator and 1 open file from H5Fcreate in every cycle");
  EXPECT_EQ(leak.first_failing_cycle, 1024);
  EXPECT_THAT(leak.advice, has_line_with("H5Fclose"));
  EXPECT_EQ(leak.growth->by_cycle.back(), 24);
  EXPECT_EQ(leak.growth->ceiling, 2046);
}

TEST(Leaks, CountEachStepOfALineThatAlsoCallsAFunction) {
  const Report report = checked(on_mpich + R"(
    source a.c loops=5-7
    frame get file=a.c line=2 function=get
    frame get file=a.c line=6 function=main
    0-1: repeat 20 { Comm_dup world @get; Bcast world @a.c:6:main }; repeat 20 { Bcast world @a.c:6:main })",
                                {.cycles = 100});
  EXPECT_THAT(report.notes, has_line_with("has 40 cycles"));
}

TEST(Leaks, WhatAnUnknownLibraryKeepsMayBeItsCache) {
  const std::string steps = on_mpich + R"(
    frame plan module=/usr/lib/libwave.so function=wave_fft
    frame plan file=a.c line=5 function=main
    frame end module=/usr/lib/libwave.so function=wave_end
    frame end file=a.c line=9 function=main
    0-1: repeat 12 { Comm_dup world @plan; Bcast world @a.c:6:main })";
  for (const char* teardown : {"", "; repeat 12 { Comm_free @end }"})
    EXPECT_EQ(the(Kind::leak, checked(steps + teardown)).evidence, Evidence::possible) << teardown;
}

TEST(Leaks, WhatALibraryFreesAtExitAfterAFewStepsIsNoPass) {
  const std::string steps = on_mpich + hdf5_frames + "0-1: repeat 4 { Comm_dup world @dup; Bcast world @a.c:6:main }\n";
  EXPECT_EQ(verdict_of(checked(steps + "repeat 4 { Comm_free @close }")), Verdict::inconclusive);
  EXPECT_THAT(checked(steps + "repeat 4 { Comm_free @a.c:8:main }"), IsClean());
}

TEST(Leaks, AreNotPutToUseByALibraryThatFlushesAllItsWindows) {
  std::string text = on_mpich + hdf5_frames + "0-1:";
  std::string flushes;
  for (int step = 0; step < 12; ++step) {
    text += fmt::format("Win_allocate world @dup -> w{0}; Win_lock_all w{0} @open; Bcast world @a.c:6:main\n", step);
    flushes += fmt::format("Win_flush_all w{} @a.c:8:main\n", step);
  }
  text += flushes + flushes;
  for (int step = 0; step < 12; ++step) text += fmt::format("Win_unlock_all w{0} @close; Win_free w{0} @close\n", step);
  EXPECT_EQ(the(Kind::leak, checked(text)).severity, Severity::error);
}

TEST(Leaks, WhatTheProgramFreesItselfAfterTheLoopIsAWarningUntilTheCeilingIsMet) {
  const std::string text =
      on_mpich + "0-1: repeat 12 { Comm_dup world @a.c:1; Bcast @a.c:2 }; repeat 12 { Comm_free @a.c:3 }";
  EXPECT_EQ(the(Kind::leak, checked(text)).severity, Severity::warning);
  EXPECT_EQ(verdict_of(checked(text, {.cycles = 2046})), Verdict::pass);
  EXPECT_EQ(the(Kind::exhaustion, checked(text, {.cycles = 2047})).severity, Severity::error);
}

TEST(Leaks, ACacheIsBoundedFromTheFirstStepThatUsesItAgain) {
  for (const int steps : {17, 20, 100}) {
    std::string text = on_mpich + "0-1:";
    for (int step = 0; step < steps; ++step)
      text += (step < 16 ? fmt::format("Comm_dup world @a.c:1 -> c{}\n", step) : "") +
              fmt::format("Allreduce c{} @a.c:2\n", step % 16);
    for (const auto analyse : {checked, replayed})
      EXPECT_EQ(verdict_of(analyse(text, {.cycles = 3000})), Verdict::pass) << steps;
  }
}

TEST(Leaks, APoolWhoseDemandComesAndGoesIsBounded) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    std::string text = on_mpich + "source a.c loops=1-9,3-4,5-6\n0:";
    for (int step = 0; step < 60; ++step) {
      const std::uint64_t demand = random.between(1, 30);
      text += fmt::format("Barrier @a.c:2; repeat {0} {{ Comm_dup world @a.c:4 }}; repeat {0} {{ Comm_free @a.c:6 }}\n",
                          demand);
    }
    EXPECT_THAT(checked(text, {.cycles = 1'000'000}), IsClean()) << seed;
  }
}

TEST(Leaks, ACacheThatIsNotFullYetIsOnlyPossible) {
  const std::string steps = "0-1: repeat 12 { Comm_dup world @a.c:4 -> c; Barrier c @a.c:6 }";
  const std::string cache = on_mpich + "source a.c loops=2-7 caches=3-4\n" + steps;
  const Finding leak = the(Kind::leak, checked(cache));
  EXPECT_EQ(leak.evidence, Evidence::possible);
  EXPECT_THAT(leak.notes, has_line_with("a cache that is not full yet"));
  EXPECT_EQ(verdict_of(checked(cache, {.cycles = 5000})), Verdict::inconclusive);
  // A branch around the whole loop is taken once.
  EXPECT_EQ(verdict_of(checked(on_mpich + "source a.c loops=2-7 caches=1-8\n" + steps)), Verdict::fail);
}

TEST(Leaks, TheDuplicateThatMpi4pyKeepsGoesWithItsCommunicator) {
  const Report report =
      checked("0-1: repeat 12 { Comm_split world @a.py:4 -> c; Comm_dup c @a.py:5 -> d; Barrier d @a.py:5 }");
  EXPECT_THAT(the(Kind::leak, report).summary, testing::HasSubstr("MPI_Comm_split"));
}

TEST(Leaks, SoDoesItIfTheLastOfThemWasFreed) {
  const std::string step = "Comm_split world @a.py:4 -> c; Comm_dup c @a.py:5 -> d; Barrier d @a.py:5";
  const Report report =
      checked("0-1: repeat 12 { " + step + "; " + step + "; Comm_free d @a.py:6; Comm_free c @a.py:6 }");
  EXPECT_THAT(the(Kind::leak, report).summary, testing::HasSubstr("MPI_Comm_split"));
}

TEST(Leaks, WhatAScriptReleasesAtItsExitMayBeGarbage) {
  const std::string steps = on_mpich + "0-1: repeat 40 { Comm_dup world @a.py:4 -> c; Barrier c @a.py:6 }\n";
  const Report report = checked(steps + "repeat 40 { Comm_free @a.py:2 }", {.cycles = 5000});
  EXPECT_EQ(verdict_of(report), Verdict::inconclusive);
  EXPECT_EQ(verdict_of(checked(steps, {.cycles = 5000})), Verdict::fail);
}

TEST(Leaks, APoolThatGrewAFewTimesMayStop) {
  std::string text = on_mpich + "source a.c loops=1-9,3-4,5-6\n0:";
  for (const int size : {1, 2, 3, 4})
    text += fmt::format("Barrier @a.c:2; repeat {0} {{ Comm_dup world @a.c:4 }}; repeat {0} {{ Comm_free @a.c:6 }}\n",
                        size);
  const Report report = checked(text, {.cycles = 3000});
  EXPECT_EQ(the(Kind::exhaustion, report).evidence, Evidence::possible);
}

TEST(Leaks, ARequestKeepsItsFreedCommunicator) {
  const auto with = [](const char* request) {
    return the(
        Kind::leak,
        checked(on_mpich +
                fmt::format("0: repeat 12 {{ Comm_dup world @a.c:1 -> c; {} @a.c:2; Comm_free c @a.c:3 }}", request)));
  };
  EXPECT_EQ(with("Send_init c to=0").first_failing_cycle, 2047);
  EXPECT_EQ(with("Send_init c to=0").sites.front().call, "MPI_Send_init");
  EXPECT_EQ(with("Irecv c from=null").first_failing_cycle, 262153);
}

TEST(Leaks, TheStepsOfTheLastPhaseShowAHabit) {
  const Report report = checked(
      "source a.c loops=1-9,3-6\n0-1: Barrier @a.c:2; repeat 30 { Bcast @a.c:5 }; Barrier @a.c:2\n"
      "repeat 30 { Comm_dup world @a.c:4; Bcast @a.c:5 }");
  EXPECT_EQ(the(Kind::leak, report).severity, Severity::error);
  EXPECT_THAT(the(Kind::leak, report).advice, has_line_with("--cycle-at a.c:3"));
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
      report.findings.at(0).notes,
      has_line_with("grew by 2 descriptors and 8 KiB a cycle; the model of Open MPI 4.1 has 0 descriptors and 7.3"));
}

}  // namespace
}  // namespace mpirewind::audited
