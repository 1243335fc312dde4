
#include <gmock/gmock.h>

#include "tests/support/round_models.hpp"
#include "tools/report/wording/sweep.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Sweeps : public RoundModels {
 protected:
  Sweep vary(std::string_view axis,
             std::string_view trace = "0-1: Send to=next bytes=6000; Recv from=prev bytes=6000") {
    return word(sweep(Program(parse_text_trace(trace)), axis, what_if));
  }
};

auto turns(Verdict above, std::uint64_t from) {
  return ElementsAre(testing::AllOf(Field(&Boundary::from, from), Field(&Boundary::above, above)));
}

TEST_F(Sweeps, FindTheSizeAndTheEagerLimitToTheByte) {
  EXPECT_THAT(vary("size=1kB..1MB").boundaries, turns(Verdict::fail, 8001));
  EXPECT_THAT(vary("scale-messages=1,2").boundaries, turns(Verdict::fail, 8001));
  EXPECT_THAT(vary("eager-limit").boundaries, turns(Verdict::pass, 6000));
}

TEST_F(Sweeps, NameTheMessageThatFailsIfItIsNotTheLargest) {
  const Sweep result = vary("size=1..1MB", "0-1: Bcast bytes=1000; Send to=next bytes=100 @a.c:3; Recv from=prev");
  ASSERT_THAT(result.boundaries, turns(Verdict::fail, 80'005));
  EXPECT_THAT(result.boundaries[0].text, HasSubstr("MPI_Send at a.c:3 sends 8,001 B"));
}

TEST_F(Sweeps, FindThePlacementThatPutsTwoRanksOnOneNode) {
  EXPECT_THAT(vary("ranks-per-node", "ranks 40\n0,30: Send to=30-rank bytes=6000; Recv from=30-rank").boundaries,
              turns(Verdict::fail, 31));
}

TEST_F(Sweeps, ListModelsWithTheirTimes) {
  what_if.ranks_per_node = 2;
  EXPECT_THAT(vary("library=openmpi-4.1,mpich-4.0").points,
              ElementsAre(Field(&SweepPoint::verdict, Verdict::fail), Field(&SweepPoint::verdict, Verdict::pass)));
  what_if.ranks_per_node = 1;
  // Two cables of 12 us, and 1,250 B at 10 Gbit/s.
  EXPECT_EQ(vary("fabric=ethernet", "0: Send to=1 bytes=1234\n1: Recv from=0").points.at(0).simulated.count(), 25'000);
}

TEST_F(Sweeps, RefuseWhatCannotBeVaried) {
  EXPECT_THAT([&] { vary("sise"); }, ThrowsMessage<InputError>(HasSubstr("did you mean 'size'")));
  EXPECT_THAT([&] { vary("size=9..1"); }, ThrowsMessage<InputError>(HasSubstr("does not ascend")));
  EXPECT_THAT([&] { vary("ranks-per-node=0"); }, ThrowsMessage<InputError>(HasSubstr("no value for ranks-per-node")));
  EXPECT_THAT([&] { vary("size", "0-1: Barrier"); }, ThrowsMessage<InputError>(HasSubstr("no message")));
}

}  // namespace
}  // namespace mpirewind
