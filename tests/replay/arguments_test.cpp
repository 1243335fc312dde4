#include "tests/support/audited.hpp"

namespace mpirewind::audited {
namespace {

using testing::HasSubstr;

TEST(Arguments, ARefusalNamesTheArgumentAndTakesThePlaceOfTheCrash) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Send to=2 -> error=rank", "rank 2 to MPI_Send"},
      {"Send to=1 tag=-5 -> error=tag", "tag -5 to MPI_Send"},
      {"Send to=1 tag=268435456 -> error=tag", "tag 268,435,456 to MPI_Send"},
      {"Recv from=1 count=-1 type=int -> error=count", "count -1 to MPI_Recv"},
      {"Bcast root=7 -> error=root", "root 7 to MPI_Bcast"},
      {"Barrier comm=null -> error=comm", "a null communicator to MPI_Barrier"},
      {"Send to=1 type=null -> error=type", "MPI_DATATYPE_NULL to MPI_Send"},
      {"Send to=1 uncommitted -> error=type", "a datatype that was not committed to MPI_Send"},
      {"Allreduce op=null -> error=op", "MPI_OP_NULL to MPI_Allreduce"},
      {"Reduce op=replace -> error=op", "MPI_REPLACE to MPI_Reduce"},
      {"Reduce root=1 in-place -> error=arg", "MPI_IN_PLACE to MPI_Reduce"},
      {"Reduce root=0 in-place -> error=arg", "an argument that the library refuses to MPI_Reduce"},
      {"Op_free null -> error=op", "a null reduction operation to MPI_Op_free"},
      {"Buffer_attach base=null size=64 -> error=buffer", "a null pointer with a size of 64 B to MPI_Buffer_attach"},
      {"Win_create base=null size=64 -> error=arg", "a null pointer with a size of 64 B to MPI_Win_create"},
      {"Cart_create agreed=2,2,3,0,0 -> error=arg", "a grid of 2 x 3 to MPI_Cart_create"},
      {"Dist_graph_create_adjacent destinations=2 -> error=rank",
       "an edge with rank 2 to MPI_Dist_graph_create_adjacent"},
      {"Send to=1 -> error=buffer", "an argument that the library refuses to MPI_Send"},
  };
  for (const auto& [call, said] : cases) {
    const Report report = checked(on_mpich + "0: " + call + "; exited 1\n1: Recv from=0 tag=3 -> unfinished");
    ASSERT_EQ(report.findings.size(), 1) << to_json(report);
    const Finding finding = the(Kind::invalid_argument, report);
    EXPECT_EQ(finding.summary, "rank 0 passes " + said);
    EXPECT_EQ(finding.severity, Severity::error);
    EXPECT_THAT(finding.culprits, testing::ElementsAre("0"));
    EXPECT_TRUE(finding.sites.back().victim);
  }
}

TEST(Arguments, ARankIsJudgedByItsOwnCommunicator) {
  const Finding finding = the(Kind::invalid_argument, checked(R"(
    0-3: Comm_split members=0,1 -> c
    0: Send c to=3 -> error=rank; Comm_free c
    1: Comm_free c)"));
  EXPECT_THAT(finding.notes, has_line_with("the communicator has ranks 0 to 1"));
}

TEST(Arguments, ACallThatDiedOfItsArgumentIsExplained) {
  const Report report =
      checked("0: Send to=1 comm=unknown -> unfinished; signalled SIGSEGV\n1: Recv from=0 -> unfinished");
  EXPECT_THAT(the(Kind::invalid_argument, report).summary, HasSubstr("an invalid communicator"));
  EXPECT_EQ(count_of(report, Kind::crash), 0);
}

TEST(Arguments, ACrashWithSoundArgumentsStaysACrash) {
  const Report report = checked("0: Send to=1 -> unfinished; signalled SIGSEGV\n1: Barrier -> unfinished");
  EXPECT_EQ(count_of(report, Kind::invalid_argument), 0);
  EXPECT_EQ(count_of(report, Kind::crash), 1);
}

TEST(Arguments, AGroupMustLieWithinItsCommunicator) {
  const Report report = checked("0: Comm_create group=0,-2147483648 -> error=group; exited 1");
  const Finding finding = the(Kind::invalid_argument, report);
  EXPECT_THAT(finding.summary, HasSubstr("a group with a process outside the communicator"));
  EXPECT_THAT(to_json(report), HasSubstr("group=[0, an outsider]"));
}

TEST(Arguments, AWindowThatTheLibraryCannotMakeIsNoBadArgument) {
  const Report report = checked(on_open_mpi + "0: Win_create base=memory size=8 -> error=win; exited 53");
  EXPECT_EQ(count_of(report, Kind::invalid_argument), 0);
  EXPECT_EQ(the(Kind::crash, report).blame, Blame::unknown);
}

TEST(Arguments, WhatTheLibraryLetPassIsStillInvalid) {
  EXPECT_EQ(the(Kind::invalid_argument, checked("0-1: Comm_dup -> c\n0: Send c to=5\n0-1: Comm_free c")).severity,
            Severity::error);
  EXPECT_EQ(the(Kind::invalid_argument, checked("0: Send to=1 uncommitted\n1: Recv from=0")).severity,
            Severity::warning);
}

Report checked_in_an_epoch(const std::string& call) {
  return checked("0-1: Win_allocate\n0: Win_lock to=1; " + call + "; Win_unlock to=1\n0-1: Win_free");
}

TEST(Arguments, OfAOneSidedCallAreJudged) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Put to=1 base=null", "a null buffer"},
      {"Put to=1 bytes=16 target-bytes=8", "16 B at the origin and 8 B at the target"},
      {"Get to=1 bytes=8 target-bytes=16", "8 B at the origin and 16 B at the target"},
      {"Accumulate to=1 op=user", "an operator of its own"},
      {"Accumulate to=1 op=no_op", "MPI_NO_OP"},
      {"Win_flush to=2 -> error=rank", "rank 2"},
      {"Win_lock to=0 assert=nocheck,noput -> error=arg", "passes MPI_MODE_NOPUT to"},
  };
  for (const auto& [call, said] : cases)
    EXPECT_THAT(the(Kind::invalid_argument, checked_in_an_epoch(call)).summary, HasSubstr(said));
  EXPECT_THAT(checked_in_an_epoch("Put to=1 bytes=8 target-bytes=16; Get to=1 bytes=16 target-bytes=8; "
                                  "Put to=1 base=null bytes=0; Fetch_and_op to=1 op=no_op"),
              IsClean());
}

TEST(Arguments, AWindowOnANullPointerIsTheApplicationsFault) {
  const Report report = checked(R"(
    0: Win_create base=memory size=64; Win_fence; Put to=1; Win_fence -> unfinished
    1: Win_create base=null size=64; Win_fence; Win_fence -> unfinished)");
  EXPECT_THAT(the(Kind::invalid_argument, report).culprits, testing::ElementsAre("1"));
  for (const Finding& finding : report.findings) EXPECT_NE(finding.blame, Blame::library) << finding.summary;
  EXPECT_THAT(checked("0-1: Win_create base=null size=0; Win_free"), IsClean());
}

TEST(Arguments, SpecialValuesAndHandledFailuresAreNoFault) {
  EXPECT_THAT(
      checked("0: Send to=null; Recv from=any tag=any -> from=1 tag=0; Lookup_name name=x -> error=name\n1: Send to=0"),
      IsClean());
}

const std::string rising_tags =
    "repeat 4 as i { 0: Send to=1 tag=i*1048576 @a.c:1\n1: Recv from=0 tag=i*1048576 @a.c:2 }";

TEST(Arguments, AHighTagIsAWarningUntilALibraryRefusesIt) {
  EXPECT_THAT(checked("0: Send to=1 tag=32767\n1: Recv from=0 tag=32767"), IsClean());
  EXPECT_EQ(the(Kind::invalid_argument, checked(on_open_mpi + rising_tags)).severity, Severity::warning);
  for (const auto analyse : {checked, replayed}) {
    EXPECT_THAT(analyse(on_open_mpi + rising_tags, {.library = "mpich-4.0"}), IsClean());
    const Finding finding = the(Kind::invalid_argument, analyse(on_open_mpi + rising_tags, {.library = "intel-2021"}));
    EXPECT_EQ(finding.severity, Severity::error);
    EXPECT_EQ(finding.evidence, Evidence::predicted);
  }
}

const std::string asks_for_bound = "0: Comm_get_attr tag-ub=2147483647\n";
// These reach further down than the whole range of the smallest library.
const std::string falling_tags =
    "repeat 4 as i { 0: Send to=1 tag=2147483647-i*20000 @a.c:1\n1: Recv from=0 tag=2147483647-i*20000 @a.c:2 }\n";

TEST(Arguments, TagsThatAreCountedDownFromTheBoundMoveWithIt) {
  const std::string text = on_open_mpi + asks_for_bound + falling_tags;
  EXPECT_THAT(checked(text), IsClean());
  for (const auto analyse : {checked, replayed}) {
    EXPECT_THAT(analyse(text, {.library = "intel-2021"}), IsClean());
    EXPECT_THAT(analyse(text, {.library = "mpich-4.0", .cycles = 50}), IsClean());
    EXPECT_EQ(count_of(analyse(on_open_mpi + falling_tags, {.library = "mpich-4.0"}), Kind::invalid_argument), 1);
  }
}

TEST(Arguments, AFixedHighTagIsCaughtBesideThoseThatMove) {
  const std::string fixed = "0: Send to=1 tag=2000000000\n1: Recv from=0 tag=2000000000";
  const Report report = checked(on_open_mpi + asks_for_bound + falling_tags + fixed, {.library = "mpich-4.0"});
  EXPECT_THAT(the(Kind::invalid_argument, report).summary, HasSubstr("tag 2,000,000,000"));
}

TEST(Arguments, ATagThatMayFollowFromTheBoundIsNoError) {
  const Report report =
      checked(on_open_mpi + asks_for_bound + "0: Sendrecv to=0 from=0 tag=506952114", {.library = "mpich-4.0"});
  EXPECT_EQ(the(Kind::invalid_argument, report).severity, Severity::warning);
  EXPECT_EQ(the(Kind::invalid_argument, report).evidence, Evidence::possible);
}

TEST(Arguments, TagsThatCountUpToTheBoundDoNotMoveWithIt) {
  const Report report =
      checked("0-1: Comm_get_attr tag-ub=524287; repeat 18 as i { Sendrecv to=next from=prev tag=i*30000 }");
  EXPECT_THAT(the(Kind::invalid_argument, report).summary, HasSubstr("tag 60,000"));
}

// Cycle 257 has tag 256 << 20, which is one above MPICH's bound.
TEST(Arguments, TagsThatCountUpAreForecast) {
  for (const auto analyse : {checked, replayed}) {
    EXPECT_THAT(analyse(rising_tags, {.library = "mpich-4.0", .cycles = 256}), IsClean());
    EXPECT_EQ(
        the(Kind::invalid_argument, analyse(rising_tags, {.library = "mpich-4.0", .cycles = 300})).first_failing_cycle,
        257);
  }
}

TEST(Arguments, ATagThatMayFallBelowZeroBarsAPass) {
  const std::string falling = "0-1: repeat 12 as i { Sendrecv to=next from=prev tag=700-7*i @a.c:1 }";
  for (const auto analyse : {checked, replayed}) {
    EXPECT_THAT(analyse(falling, {.cycles = 101}), IsClean());
    EXPECT_THAT(analyse(falling, {.cycles = 102}).doubts, has_line_with("negative from cycle 102"));
    EXPECT_THAT(analyse("0-1: repeat 12 as i { Sendrecv to=next from=prev tag=12-i @a.c:1 }", {.cycles = 500}),
                IsClean());
  }
}

TEST(SpawnEntries, ANegativeCountIsAnErrorEvenIfTheCallNeverReturned) {
  const Report report = checked("0: Comm_spawn_multiple job=-1 procs=5,5,-7,32767000 -> unfinished; signalled SIGABRT");
  const Finding finding = the(Kind::invalid_argument, report);
  EXPECT_EQ(finding.severity, Severity::error);
  EXPECT_THAT(finding.notes, has_line_with("entry 3 of 4 is -7, which is invalid"));
  EXPECT_THAT(finding.notes, has_line_with("entry 4 of 4 is 32767000, which is implausible"));
  EXPECT_THAT(finding.advice, has_line_with("ends after 2"));
  EXPECT_EQ(report.findings.size(), 1);
}

TEST(SpawnEntries, JunkThatLooksValidIsAWarningBesideTheCrash) {
  const Report report = checked("0: Comm_spawn_multiple job=-1 procs=5,5,32767000 -> unfinished; signalled SIGABRT");
  EXPECT_EQ(the(Kind::invalid_argument, report).severity, Severity::warning);
  EXPECT_EQ(count_of(report, Kind::crash), 1);
}

TEST(SpawnEntries, ErrorCodesMustFitTheirBlock) {
  const auto with_room = [](const std::string& room) {
    return checked("0: Comm_spawn_multiple procs=1,3 " + room +
                   " -> c; Comm_disconnect c\n1:0-3: Comm_get_parent -> p; Comm_disconnect p");
  };
  EXPECT_THAT(with_room(""), IsClean());
  EXPECT_THAT(with_room("errcodes=4"), IsClean());
  const Finding finding = the(Kind::invalid_argument, with_room("errcodes=3"));
  EXPECT_EQ(finding.severity, Severity::warning);
  EXPECT_THAT(finding.summary, HasSubstr("writes 4 error codes into a heap block with room for 3"));
}

}  // namespace
}  // namespace mpirewind::audited
