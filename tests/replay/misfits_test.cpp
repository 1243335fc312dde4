#include "tests/support/checking.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;

TEST(Misfits, TheMinorityOfACollectiveIsAtFault) {
  EXPECT_THAT(outline_of("0: Barrier -> unfinished\n1-2: Allreduce -> unfinished"),
              ElementsAre("collective-mismatch observed 0"));
  EXPECT_THAT(outline_of("0-1: Bcast root=0\n2: Bcast root=1"), ElementsAre("collective-mismatch observed 2"));
  EXPECT_THAT(outline_of("0,2: Allreduce op=sum\n1: Allreduce op=max"), ElementsAre("collective-mismatch observed 1"));
  EXPECT_THAT(outline_of("0-1: Bcast bytes=8\n2: Bcast bytes=16"), ElementsAre("collective-mismatch observed 2"));
}

TEST(Misfits, EachBlockOfAVectorCollectiveMustFit) {
  EXPECT_TRUE(passes(check_text("0-2: Gatherv root=0 counts=1,2,3 type=int")));
  EXPECT_THAT(outline_of("0-1: Gatherv root=0 counts=1,2,3 type=int\n2: Gatherv root=0 counts=1,2,4 type=int"),
              ElementsAre("collective-mismatch observed 0,2"));
}

TEST(Misfits, ACollectiveThatSomeSkipIsOneFinding) {
  EXPECT_THAT(outline_of("0: Bcast root=0\n1-2: Finalize"), ElementsAre("collective-mismatch observed 0"));
}

TEST(Misfits, CollectivesOnDifferentCommunicatorsHaveTheirOwnOrders) {
  EXPECT_TRUE(passes(check_text(R"(
    0-1: Comm_dup -> c
    0: Ibarrier c -> r; Allreduce; Wait r
    1: Allreduce; Ibarrier c -> r; Wait r
    0-1: Comm_free c)")));
}

TEST(Misfits, FreeingACommunicatorOutOfStepIsNoError) {
  for (const char* text :
       {"0-1: Comm_dup -> c\n0: Comm_free c",
        "0-1: Comm_dup -> a; Comm_dup -> b\n0: Comm_free a; Comm_free b\n1: Comm_free b; Comm_free a"}) {
    const Report report = check_text(text);
    EXPECT_EQ(verdict_of(report), Verdict::pass) << text;
  }
}

TEST(Misfits, SendsOfTwoThreadsMayHaveReachedTheLibraryInTheOtherOrder) {
  EXPECT_TRUE(passes(check_text(R"(
    0: Init_thread level=multiple; Send to=1 bytes=64
    0.1: Send to=1 bytes=8
    0: Finalize
    1: Probe from=0 -> bytes=8; Recv from=0 bytes=8 @a.c:1; Recv from=0 bytes=64 @a.c:2)")));
}

TEST(Misfits, AMessageMayBeShorterThanItsBufferButNotLonger) {
  EXPECT_TRUE(passes(check_text("0: Send to=1 bytes=8\n1: Recv from=0 bytes=9")));
  EXPECT_THAT(outline_of("0: Send to=1 bytes=9\n1: Recv from=0 bytes=8"), ElementsAre("truncation observed 0,1"));
}

TEST(Misfits, SignaturesMustAgreeAndTheirSpellingNeedNot) {
  const std::string pair = "type pair signature=int*2\n0: Send to=1 count=3 type=pair\n";
  EXPECT_TRUE(passes(check_text(pair + "1: Recv from=0 count=6 type=int")));
  EXPECT_THAT(outline_of(pair + "1: Recv from=0 count=6 type=float"), ElementsAre("type-mismatch observed 0,1"));
}

TEST(Misfits, SeveralCollectivesThatAMemberSkipsAreOneFinding) {
  EXPECT_THAT(outline_of("0: Bcast @a.c:1; Bcast @a.c:2\n1: Barrier self"),
              testing::ElementsAre("collective-mismatch observed 0,1"));
}

TEST(Misfits, AMessageThatNobodyReceivesIsOneFinding) {
  EXPECT_THAT(outline_of("0: Send to=1 @a.c:1; Send to=1 @a.c:2\n1: Recv from=0"),
              ElementsAre("unreceived-message observed 0"));
}

}  // namespace
}  // namespace mpirewind
