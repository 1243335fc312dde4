#include "traces/divergence.hpp"

#include <gmock/gmock.h>

#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> partings_of(std::string_view text) { return describe_partings(parse_text_trace(text)); }

TEST(Divergence, FindsTheTurnInWhichOneRankLeftALoop) {
  EXPECT_THAT(partings_of("0-3: repeat 41 { Allreduce @cg.c:30:solve }\n"
                          "0,1,3: Allreduce @cg.c:30:solve -> unfinished\n"
                          "2: Barrier @cg.c:35:solve -> unfinished"),
              ElementsAre("ranks 0-3 are at 2 places in solve()",
                          "  ranks 2 and 0 were in step up to call 41 of MPI_Allreduce at cg.c:30",
                          "  then rank 2 went to MPI_Barrier at cg.c:35, and rank 0 to MPI_Allreduce at cg.c:30",
                          "  now rank 2: cg.c:35 > MPI_Barrier", "  now ranks 0, 1 and 3: cg.c:30 > MPI_Allreduce"));
}

// Below share(), the root sends and the other receives, and that is no parting.
TEST(Divergence, LooksThroughAHelperLayer) {
  const auto lines = partings_of(
      "repeat 3 {\n"
      "0: Send to=1 @net.c:5:put @net.c:20:share @app.c:10:step; Barrier @net.c:9:meet @app.c:11:step\n"
      "1: Recv from=0 @net.c:7:get @net.c:22:share @app.c:10:step; Barrier @net.c:9:meet @app.c:11:step\n}\n"
      "0: Recv from=1 @net.c:7:get @io.c:3:save @app.c:14:step -> unfinished\n"
      "1: Recv from=0 @net.c:7:get @net.c:22:share @app.c:10:step -> unfinished");
  EXPECT_THAT(lines, Contains("  now rank 0: app.c:14 > save() > get() > MPI_Recv"));
  EXPECT_THAT(lines, Contains("  ranks 0 and 1 were in step up to call 3 of meet() at app.c:11"));
  EXPECT_THAT(lines, Contains("  then rank 0 went to save() at app.c:14, and rank 1 to share() at app.c:10"));
}

TEST(Divergence, PassesOverWhatOnlyTheRootEverDoes) {
  EXPECT_THAT(partings_of("repeat 50 {\n0: Send to=null @a.c:2:main\n0-1: Barrier @a.c:3:main\n}\n"
                          "0: Bcast @a.c:8:main -> unfinished\n1: Barrier @a.c:3:main -> unfinished"),
              Contains(HasSubstr("in step up to call 50 of MPI_Barrier at a.c:3")));
}

TEST(Divergence, ARankThatIsOnlyBehindHasNotParted) {
  EXPECT_THAT(partings_of("0-1: repeat 5 { Bcast @a.c:1:main; Barrier @a.c:2:main }\n"
                          "0: Bcast @a.c:1:main; Barrier @a.c:2:main -> unfinished\n"
                          "1: Bcast @a.c:1:main -> unfinished"),
              IsEmpty());
}

TEST(Divergence, AMasterAndItsWorkerWereNeverInStep) {
  EXPECT_THAT(partings_of("0-1: Bcast @a.c:1:main; Bcast @a.c:2:main\n"
                          "0: repeat 9 { Send to=1 @a.c:5:main }; Recv from=1 @a.c:6:main -> unfinished\n"
                          "1: repeat 9 { Recv from=0 @a.c:9:main }; Recv from=0 @a.c:9:main -> unfinished"),
              IsEmpty());
}

TEST(Divergence, StaysShortWhenEveryRankIsSomewhereElse) {
  std::string text = "0-99: repeat 3 { Barrier @a.c:1:main }\n";
  for (int rank = 0; rank < 100; ++rank)
    text += std::to_string(rank) + ": Recv from=0 @a.c:" + std::to_string(rank + 2) + ":main -> unfinished\n";
  EXPECT_THAT(partings_of(text), testing::SizeIs(7));
}

}  // namespace
}  // namespace mpirewind
