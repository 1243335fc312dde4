#include <fmt/core.h>

#include "tests/support/audited.hpp"
#include "traces/error.hpp"

namespace mpirewind::audited {
namespace {

const std::string leaky_loop = "0: repeat 4 { Comm_dup @a.c:1 -> work; Comm_split @a.c:2; Comm_free work @a.c:3 }";

const std::string kept_children = R"(
  0: Comm_spawn self @a.c:1 -> a; Comm_spawn self @a.c:1 -> b; Comm_spawn self @a.c:1 -> c
     Comm_disconnect a @a.c:2; Comm_disconnect b @a.c:2; Comm_disconnect c @a.c:2
  1-3:0: Comm_get_parent -> p; Comm_disconnect p)";

const std::string dismissed_children = R"(
  0: repeat 4 { Comm_spawn self @a.c:1 -> c; Comm_disconnect c @a.c:2 }
  1-4:0: Comm_get_parent -> p; Comm_disconnect p)";

const std::string flood = R"(
  0: Recv from=2 @a.c:1; repeat 100 { Recv from=1 bytes=2000 @a.c:2 }
  1: repeat 100 { Send to=0 bytes=2000 @a.c:3 }
  2: compute 1s; Send to=0 @a.c:4)";

// Both a simulation and a forecast find nothing in the cycle before `cycle`, and fail in it.
void expect_first_failure(const std::string& text, WhatIf what_if, std::uint64_t cycle,
                          Blame blame = Blame::application) {
  for (const auto analyse : {checked, replayed}) {
    what_if.cycles = cycle - 1;
    EXPECT_EQ(count_of(analyse(text, what_if), Kind::exhaustion), 0);
    what_if.cycles = cycle;
    const Finding finding = the(Kind::exhaustion, analyse(text, what_if));
    EXPECT_EQ(finding.first_failing_cycle, cycle);
    EXPECT_EQ(finding.severity, Severity::error);
    EXPECT_EQ(finding.evidence, Evidence::predicted);
    EXPECT_EQ(finding.blame, blame);
  }
}

TEST(Exhaustion, LeakedCommunicatorsMeetTheCeiling) {
  expect_first_failure(leaky_loop, {.library = "mpich-4.0"}, 2046);
}

// Two a cycle after one before the loop: 1 + 2c > 20.
TEST(Exhaustion, WindowsTakeCommunicatorIds) {
  expect_first_failure(on_mpich + "0: Comm_dup @a.c:1; repeat 3 { Win_create world @a.c:2; Comm_split world @a.c:3 }",
                       {.limits = {"communicators=20"}}, 10);
}

// mpirun holds 25, and 4 for each job of one process: 25 + 4 (1 + c) > 64.
TEST(Exhaustion, LiveChildrenUseUpTheLaunchersDescriptors) {
  expect_first_failure(on_open_mpi + kept_children, {.limits = {"descriptors=64"}}, 9);
  expect_first_failure(on_open_mpi + kept_children, {.limits = {"process-slots=6"}}, 6);
  expect_first_failure(on_open_mpi + kept_children, {.limits = {"children=6"}}, 7);
}

TEST(Exhaustion, DismissedChildrenCostNothing) {
  EXPECT_THAT(checked(on_open_mpi + dismissed_children, {.cycles = 1'000'000, .limits = {"descriptors=40"}}),
              IsClean());
  EXPECT_THAT(replayed(on_open_mpi + dismissed_children, {.cycles = 100, .limits = {"descriptors=40"}}), IsClean());
}

// Hydra holds 18, 3 for each of two live processes, and 1 for each ever started: 18 + 6 + 1 + c > 40.
TEST(Exhaustion, WhatTheLauncherKeepsOfEndedChildrenIsTheLibrarysFault) {
  expect_first_failure(dismissed_children, {.library = "mpich-5.0", .limits = {"descriptors=40"}}, 16, Blame::library);
}

TEST(Exhaustion, WithoutCyclesTheUsersLimitGivesAWarningAndTheRecordedOneANote) {
  const Finding warning = the(Kind::exhaustion, checked(on_open_mpi + kept_children, {.limits = {"descriptors=64"}}));
  EXPECT_EQ(warning.severity, Severity::warning);
  EXPECT_EQ(warning.first_failing_cycle, 9);
  const Report report = checked(on_open_mpi + "setting RLIMIT_NOFILE 1024\n" + kept_children);
  EXPECT_THAT(report, IsClean());
  EXPECT_THAT(report.notes, has_line_with("under Open MPI 4.1 cycle 249 would fail"));
}

TEST(Exhaustion, APipelineThatHasFilledDoesNotGrow) {
  EXPECT_THAT(checked(R"(0: Irecv from=1 @a.c:1; repeat 6 { Irecv from=1 @a.c:2; Wait @a.c:3 }; Wait @a.c:4
                         1: repeat 6 { Send to=0 @a.c:5 }; Send to=0 @a.c:6)",
                      {.cycles = 1'000'000, .limits = {"requests=2"}}),
              IsClean());
}

TEST(Exhaustion, ACeilingThatTheRecordingSurvivedIsNotHeldAgainstIt) {
  const std::string many = "0: repeat 2100 { Comm_dup world @a.c:1 }; repeat 2100 { Comm_free @a.c:2 }";
  for (const Report& report :
       {checked(on_mpich + many, {.library = "mpich-4.0"}), replayed(on_mpich + many, {.scale_messages = 2})}) {
    EXPECT_EQ(verdict_of(report), Verdict::pass);
    EXPECT_EQ(count_of(report, Kind::exhaustion), 0);
  }
  EXPECT_EQ(the(Kind::exhaustion, checked(on_open_mpi + many, {.library = "mpich-4.0"})).first_failing_cycle, 2047);
}

TEST(Exhaustion, ARefusalAtTheCeilingTakesThePlaceOfTheCrash) {
  const Report report =
      checked(on_mpich + "0: repeat 2046 { Comm_dup world @a.c:1 }; Comm_dup world @a.c:1 -> error=other; exited 1");
  const Finding finding = the(Kind::exhaustion, report);
  EXPECT_EQ(finding.evidence, Evidence::observed);
  EXPECT_EQ(finding.first_failing_cycle, 2047);
  EXPECT_EQ(count_of(report, Kind::crash), 0);
}

TEST(Exhaustion, ASpawnThatNeverReturnedAtTheRecordedLimitIsExplained) {
  const Report report = checked(on_open_mpi + R"(setting RLIMIT_NOFILE 80
    launcher-status 1
    0: repeat 12 { Comm_spawn self @a.c:1 }; Comm_spawn self job=-1 procs=1 @a.c:1 -> unfinished
    1-12:0: Comm_get_parent -> p; Recv p from=0 -> unfinished)");
  EXPECT_EQ(the(Kind::exhaustion, report).first_failing_cycle, 13);
  EXPECT_EQ(report.findings.size(), 1);
  EXPECT_THAT(report.doubts, testing::IsEmpty());
}

TEST(Exhaustion, ARefusalShowsTheCeilingOfAnUnknownLibrary) {
  const std::string refusal = "; Comm_dup world @a.c:1 -> error=intern; exited 1";
  EXPECT_THAT(the(Kind::exhaustion, checked("0: repeat 4094 { Comm_dup world @a.c:1 }" + refusal)).basis,
              testing::HasSubstr("4,094 communicator ids"));
  EXPECT_EQ(count_of(checked("0: repeat 5 { Comm_dup world @a.c:1 }" + refusal), Kind::exhaustion), 0);
}

// Each message takes 2,000 B and Open MPI's 858 B, so 100 kB hold 34.
TEST(Exhaustion, UnexpectedMessagesCountAgainstTheUsersLimit) {
  EXPECT_THAT(checked(on_open_mpi + flood), IsClean());
  for (const auto analyse : {checked, replayed}) {
    const Finding finding = the(Kind::exhaustion, analyse(on_open_mpi + flood, {.limits = {"unexpected-bytes=100kB"}}));
    EXPECT_EQ(finding.first_failing_cycle, 35);
    EXPECT_EQ(finding.sites.front().call, "MPI_Send");
  }
  expect_first_failure(on_open_mpi + flood, {.limits = {"unexpected-bytes=1MB"}}, 350);
}

TEST(Exhaustion, AnsweredMessagesDoNotPileUp) {
  EXPECT_THAT(checked(on_open_mpi + "repeat 100 { 0: Send to=1 bytes=2000; Recv from=1\n1: Recv from=0; Send to=0 }",
                      {.limits = {"unexpected-bytes=3kB"}}),
              IsClean());
}

std::string buffered_sends(int room, const char* between) {
  return on_mpich +
         fmt::format(
             "0: Buffer_attach size={} @a.c:1; repeat 3 {{ Bsend to=1 bytes=100 @a.c:2 }}; {} Buffer_detach\n"
             "1: {} repeat 3 {{ Recv from=0 @a.c:3 }}",
             room, between, between);
}

// Three messages take 3 (100 + 96) B.
TEST(AttachedBuffer, MustHoldWhatCannotHaveBeenReceived) {
  EXPECT_THAT(checked(buffered_sends(588, "Barrier;")), IsClean());
  const Finding finding = the(Kind::exhaustion, checked(buffered_sends(587, "Barrier;")));
  EXPECT_EQ(finding.severity, Severity::error);
  EXPECT_THAT(finding.notes, has_line_with("588 B for 3 undelivered messages"));
}

TEST(AttachedBuffer, ThatOnlyALateReceiverFillsIsAWarning) {
  EXPECT_EQ(the(Kind::exhaustion, checked(buffered_sends(196, ""))).severity, Severity::warning);
}

TEST(AttachedBuffer, IsFreeAgainOnceTheAnswerHasCome) {
  EXPECT_THAT(
      checked(on_mpich + "0: Buffer_attach size=196; repeat 9 { Bsend to=1 bytes=100; Recv from=1 }; Buffer_detach\n"
                         "1: repeat 9 { Recv from=0; Send to=0 }"),
      IsClean());
}

TEST(AttachedBuffer, IsLeftAtOnceByANamedLibrarysEagerMessages) {
  EXPECT_THAT(checked(buffered_sends(196, "Barrier;"), {.library = "mpich-4.0"}), IsClean());
  EXPECT_EQ(count_of(replayed(buffered_sends(196, "Barrier;"), {.scale_messages = 1000}), Kind::exhaustion), 1);
}

TEST(AttachedBuffer, ThatIsAutomaticNeverFills) {
  for (const auto analyse : {checked, replayed}) {
    EXPECT_THAT(analyse("0-1: Buffer_attach base=automatic; repeat 3 { Bsend to=next bytes=1MB }; Barrier\n"
                        "repeat 3 { Recv from=prev }; Buffer_detach",
                        {}),
                IsClean());
  }
}

TEST(AttachedBuffer, OfACommunicatorServesThatOneAloneAndComesFirst) {
  const auto sends_on = [](const char* comm, const char* process_buffer) {
    return checked(on_mpich + fmt::format("0-1: Comm_dup -> c; Comm_attach_buffer c size=196; {1}\n"
                                          "Bsend {0} to=next bytes=100; Recv {0} from=prev; Comm_free c",
                                          comm, process_buffer));
  };
  EXPECT_THAT(sends_on("c", ""), IsClean());
  EXPECT_THAT(sends_on("c", "Buffer_attach size=1"), IsClean());
  EXPECT_THAT(the(Kind::exhaustion, sends_on("world", "")).summary, HasSubstr("finds no buffer attached"));
}

TEST(AttachedBuffer, AFlushWaitsForItsOwnBufferAndLeavesItAttached) {
  const auto flushed_by = [](const char* flush) {
    return checked(on_mpich + fmt::format("0-1: Comm_dup -> c; Comm_attach_buffer c size=1kB; Buffer_attach size=1kB\n"
                                          "repeat 2 {{ Bsend to=next; {}; Recv from=prev }}\n"
                                          "Bsend c to=next; Recv c from=prev; Comm_detach_buffer c; Comm_free c",
                                          flush));
  };
  EXPECT_THAT(flushed_by("Comm_flush_buffer c"), IsClean());
  EXPECT_EQ(count_of(flushed_by("Buffer_flush"), Kind::deadlock), 1);
}

TEST(AttachedBuffer, IsForecast) {
  EXPECT_EQ(the(Kind::exhaustion, checked(buffered_sends(1960, "Barrier;"), {.cycles = 100})).first_failing_cycle, 11);
}

TEST(AttachedBuffer, ARefusalIsAnExhaustionAndNoBadArgument) {
  const Report report = checked(on_mpich + R"(
    0: Buffer_attach size=100096; Bsend to=1 bytes=100000 @a.c:1; Bsend to=1 bytes=100000 @a.c:1 -> error=buffer; exited 1
    1: Barrier -> unfinished)");
  EXPECT_EQ(the(Kind::exhaustion, report).evidence, Evidence::observed);
  EXPECT_EQ(report.findings.size(), 1);
}

TEST(Exhaustion, AFaultCanLowerACeiling) {
  const Report report = replayed(leaky_loop, {.faults = {"ceiling:communicators=3"}});
  EXPECT_EQ(the(Kind::exhaustion, report).blame, Blame::fault);
  EXPECT_EQ(the(Kind::exhaustion, report).first_failing_cycle, 3);
}

TEST(Exhaustion, BadOptionsAreRefused) {
  for (const auto analyse : {checked, replayed}) {
    EXPECT_THROW(analyse(leaky_loop, {.limits = {"descripters=3"}}), InputError);
    EXPECT_THROW(analyse("0: Barrier", {.cycles = 5}), InputError);
  }
}

}  // namespace
}  // namespace mpirewind::audited
