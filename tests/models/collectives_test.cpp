#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "models/collectives/run.hpp"
#include "models/collectives/schedule.hpp"
#include "traces/error.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// Moves messages at once, and counts them.
class CountingCarrier : public CollectiveRun::Carrier {
 public:
  explicit CountingCarrier(std::optional<Bytes> eager_limit) : eager_limit_(eager_limit) {}

  Protocol protocol(Member /*from*/, Member /*to*/, Bytes size, Sending sending) override {
    return eager_limit_ && size <= *eager_limit_ && sending != Sending::synchronous ? Protocol::eager
                                                                                    : Protocol::rendezvous;
  }
  bool carry(CollectiveRun::MessageId /*message*/, Member /*from*/, Member to, Bytes size,
             Protocol /*protocol*/) override {
    ++messages;
    bytes_into[to] += size.count;
    return true;
  }
  void finished(Member member) override { finishers.push_back(member); }

  std::uint64_t messages = 0;
  std::map<Member, std::uint64_t> bytes_into;
  std::vector<Member> finishers;

 private:
  std::optional<Bytes> eager_limit_;
};

Part uniform_part(Collective collective, Algorithm algorithm, std::uint32_t members, Bytes block, Member root = 0) {
  return {collective, algorithm, 0, members, members, root, {block}, {block}};
}

CountingCarrier run_without(Member late, Part part, std::optional<Bytes> eager_limit) {
  CountingCarrier carrier(eager_limit);
  CollectiveRun run(part.members, carrier);
  for (part.member = 0; part.member < part.members; ++part.member) {
    if (part.member != late) run.enter(part.member, schedule_of(part));
  }
  std::ranges::sort(carrier.finishers);
  return carrier;
}

std::vector<Member> early_leavers(const Library& library, Collective collective, std::uint32_t members,
                                  std::uint64_t bytes, Member late, Member root = 0) {
  const Algorithm algorithm =
      library.collectives.choose({collective, members, {bytes}, {bytes * members}, bytes, true});
  return run_without(late, uniform_part(collective, algorithm, members, {bytes}, root),
                     library.eager_limit(Transport::shared_memory))
      .finishers;
}

const std::vector<std::pair<Collective, std::vector<Algorithm>>>& every_algorithm() {
  using enum Algorithm;
  static const std::vector<std::pair<Collective, std::vector<Algorithm>>> all{
      {Collective::barrier, {dissemination, recursive_doubling, flat, binomial}},
      {Collective::bcast,
       {binomial, flat, linear, chain, binary, doubling_tree, knomial, scatter_doubling, scatter_ring, relayed,
        shared_cells, new_cells}},
      {Collective::gather, {binomial, flat, linear, linear_sync, synchronous}},
      {Collective::scatter, {binomial, flat, linear}},
      {Collective::allgather, {flat, bruck, ring, via_root}},
      {Collective::alltoall, {flat, pairwise, bruck}},
      {Collective::reduce,
       {binomial, flat, linear, chain, binary, rabenseifner, overlapped, relayed, relayed_rabenseifner, shared_cells,
        new_cells}},
      {Collective::allreduce, {recursive_doubling, ring, rabenseifner, via_root}},
      {Collective::reduce_scatter, {recursive_halving, ring, pairwise, via_root}},
      {Collective::scan, {recursive_doubling, chain, flat, doubling_bcast}},
  };
  return all;
}

bool has_root(Collective collective) {
  return collective == Collective::bcast || collective == Collective::gather || collective == Collective::scatter ||
         collective == Collective::reduce;
}

TEST(Schedules, FinishWithNothingBufferedAndLeaveNoMessageOver) {
  for (const auto& [collective, algorithms] : every_algorithm()) {
    for (const Algorithm algorithm : algorithms) {
      for (std::uint32_t members = 1; members <= 19; ++members) {
        const Part part = uniform_part(collective, algorithm, members, {64}, has_root(collective) ? members / 2 : 0);
        EXPECT_EQ(run_without(nobody, part, std::nullopt).finishers.size(), members)
            << index(collective) << ' ' << name_of(algorithm) << ' ' << members;
      }
    }
  }
}

TEST(Schedules, LetNobodyOutWhoNeedsALateMembersData) {
  for (const auto& [collective, algorithms] : every_algorithm()) {
    if (collective == Collective::scan) continue;
    const bool to_root = collective == Collective::gather || collective == Collective::reduce;
    for (const Algorithm algorithm : algorithms) {
      for (Member late = 0; late < (has_root(collective) && !to_root ? 1 : 11); ++late) {
        const auto finishers =
            run_without(late, uniform_part(collective, algorithm, 11, {64}), Bytes::unlimited()).finishers;
        EXPECT_TRUE(to_root ? std::ranges::count(finishers, 0) == 0 : finishers.empty())
            << index(collective) << ' ' << name_of(algorithm) << ' ' << late;
      }
    }
  }
}

TEST(Schedules, BringEachMemberOfAnAllgathervExactlyTheBlocksOfTheOthers) {
  using enum Algorithm;
  for (const Algorithm algorithm : {recursive_doubling, bruck, ring, neighbour_exchange, flat}) {
    Part part = uniform_part(Collective::allgatherv, algorithm, 8, {});
    part.received.listed = {{1}, {2}, {4}, {8}, {16}, {32}, {64}, {128}};
    CountingCarrier carrier = run_without(nobody, part, std::nullopt);
    for (Member member = 0; member < 8; ++member) {
      EXPECT_EQ(carrier.bytes_into[member], 255 - (1U << member)) << name_of(algorithm) << ' ' << member;
    }
  }
}

TEST(Schedules, CrossAnIntercommunicator) {
  for (const Collective collective : {Collective::barrier, Collective::allreduce, Collective::allgather,
                                      Collective::alltoall, Collective::reduce_scatter}) {
    Part part = uniform_part(collective, Algorithm::none, 7, {8});
    part.split = 3;
    EXPECT_EQ(run_without(nobody, part, std::nullopt).finishers.size(), 7);
    const auto finishers = run_without(5, part, Bytes::unlimited()).finishers;
    EXPECT_TRUE(std::ranges::none_of(finishers, [](Member member) { return member < 3; })) << index(collective);
  }
}

TEST(Schedules, LetTheRestOfAnIntercommunicatorsRootGroupStandBy) {
  CountingCarrier carrier(std::nullopt);
  CollectiveRun run(5, carrier);
  const auto enter = [&](Member member, Member root) {
    run.enter(member, schedule_of({Collective::bcast, Algorithm::none, member, 5, 2, root, {{8}}, {{8}}}));
  };
  enter(0, nobody);
  enter(1, 1);
  EXPECT_THAT(carrier.finishers, ElementsAre(0));
  for (const Member member : {2, 3, 4}) enter(member, 1);
  EXPECT_EQ(carrier.finishers.size(), 5);
  EXPECT_EQ(carrier.messages, 3);
}

TEST(Schedules, WaitForNeighboursAlone) {
  CountingCarrier carrier(std::nullopt);
  CollectiveRun run(4, carrier);
  for (Member member = 0; member < 3; ++member) {
    Part part = uniform_part(Collective::neighbour, Algorithm::flat, 4, {8});
    part.member = member;
    part.sources = part.destinations = {member == 0 ? nobody : member - 1, member + 1};
    run.enter(member, schedule_of(part));
  }
  EXPECT_THAT(carrier.finishers, testing::UnorderedElementsAre(0, 1));
}

// As seen on the real libraries with one rank held back.
TEST(EarlyLeavers, AreThoseOfOpenMpi) {
  const Library library = load_library("openmpi-4.1");
  EXPECT_THAT(early_leavers(library, Collective::bcast, 2, 4000, 1), ElementsAre(0));
  EXPECT_THAT(early_leavers(library, Collective::bcast, 2, 4096, 1), IsEmpty());
  EXPECT_THAT(early_leavers(library, Collective::reduce, 2, 4000, 0), ElementsAre(1));
  EXPECT_THAT(early_leavers(library, Collective::gather, 2, 4096, 0), IsEmpty());
  EXPECT_THAT(early_leavers(library, Collective::bcast, 4, 1 << 20, 3), ElementsAre(0, 1));
  EXPECT_THAT(early_leavers(library, Collective::allreduce, 4, 0, 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(early_leavers(library, Collective::scan, 4, 8, 2), ElementsAre(0, 1));
  EXPECT_THAT(early_leavers(library, Collective::reduce, 4, 70000, 1), ElementsAre(2, 3));
}

TEST(EarlyLeavers, AreThoseOfMpich) {
  const Library library = load_library("mpich-4.0");
  EXPECT_THAT(early_leavers(library, Collective::bcast, 2, 8192, 1), ElementsAre(0));
  EXPECT_THAT(early_leavers(library, Collective::bcast, 2, 16384, 1), IsEmpty());
  EXPECT_THAT(early_leavers(library, Collective::reduce, 2, 1024, 0), ElementsAre(1));
  EXPECT_THAT(early_leavers(library, Collective::reduce, 2, 4000, 0), IsEmpty());
  EXPECT_THAT(early_leavers(library, Collective::bcast, 4, 1 << 20, 3), ElementsAre(0, 1));
  EXPECT_THAT(early_leavers(library, Collective::allreduce, 4, 0, 3), IsEmpty());
  EXPECT_THAT(early_leavers(library, Collective::allgather, 4, 0, 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(early_leavers(library, Collective::scan, 4, 8, 3), IsEmpty());
  EXPECT_THAT(early_leavers(library, Collective::bcast, 4, 8, 0, 2), IsEmpty());
  EXPECT_THAT(early_leavers(library, Collective::bcast, 4, 8, 1, 2), ElementsAre(0, 2, 3));
}

// The next two hold what MPICH 4.0.2 and 5.0.2 did on three ranks of one node.
std::vector<Member> early_of_three(const char* name, Function function, std::uint64_t bytes, Member late,
                                   Member root = 0, std::uint64_t nth = 0, std::uint64_t last_alike = 0) {
  const Library library = load_library(name);
  const Collective collective = collective_of({function});
  const Algorithm algorithm =
      library.collectives.choose({collective, 3, {bytes}, {bytes * 3}, bytes, true, function, nth, last_alike});
  return run_without(late, uniform_part(collective, algorithm, 3, {bytes}, root),
                     library.eager_limit(Transport::shared_memory))
      .finishers;
}

TEST(EarlyLeavers, OfABlockingScanAreNoneOnMpich4) {
  EXPECT_THAT(early_of_three("mpich-4.0", Function::Scan, 8, 2), IsEmpty());
  EXPECT_THAT(early_of_three("mpich-4.0", Function::Iscan, 8, 2), ElementsAre(1));
  EXPECT_THAT(early_of_three("mpich-4.0", Function::Exscan, 8, 2), ElementsAre(1));
  EXPECT_THAT(early_of_three("mpich-5.0", Function::Scan, 8, 2), ElementsAre(1));
}

TEST(EarlyLeavers, ChangeWithTheFifthRootedCallOnMpich5) {
  using enum Function;
  EXPECT_THAT(early_of_three("mpich-5.0", Bcast, 8, 2, 0, 4, 3), ElementsAre(0, 1));
  EXPECT_THAT(early_of_three("mpich-5.0", Bcast, 8, 2, 0, 5, 4), IsEmpty());
  EXPECT_THAT(early_of_three("mpich-5.0", Bcast, 8, 2, 0, 10, 0), IsEmpty());
  EXPECT_THAT(early_of_three("mpich-5.0", Bcast, 24192, 2, 0, 10, 9), ElementsAre(0, 1));
  EXPECT_THAT(early_of_three("mpich-5.0", Bcast, 24193, 2, 0, 10, 9), ElementsAre(1));
  EXPECT_THAT(early_of_three("mpich-5.0", Bcast, 16000, 2, 1, 10, 9), ElementsAre(0, 1));
  EXPECT_THAT(early_of_three("mpich-5.0", Bcast, 8000, 0, 1, 10, 9), IsEmpty());
  EXPECT_THAT(early_of_three("mpich-5.0", Reduce, 8, 0, 0, 4, 3), ElementsAre(1, 2));
  EXPECT_THAT(early_of_three("mpich-5.0", Reduce, 8, 0, 0, 10, 9), IsEmpty());
  EXPECT_THAT(early_of_three("mpich-5.0", Reduce, 8, 2, 0, 10, 9), ElementsAre(1));
  EXPECT_THAT(early_of_three("mpich-5.0", Reduce, 16000, 2, 0, 10, 9), IsEmpty());
  EXPECT_THAT(early_of_three("mpich-5.0", Reduce, 8, 2, 1, 10, 9), IsEmpty());
}

TEST(EarlyLeavers, OfAGathervAreNoneFrom32RanksOnMpich4) {
  EXPECT_EQ(early_leavers(load_library("mpich-4.0"), Collective::gatherv, 31, 8, 0).size(), 30);
  EXPECT_THAT(early_leavers(load_library("mpich-4.0"), Collective::gatherv, 32, 8, 0), IsEmpty());
  EXPECT_EQ(early_leavers(load_library("mpich-4.0"), Collective::gatherv, 32, 8, 1).size(), 30);
  EXPECT_EQ(early_leavers(load_library("mpich-5.0"), Collective::gatherv, 32, 8, 0).size(), 31);
}

TEST(CollectiveRules, PickOpenMpisAllgatherByRanksAndTotalSize) {
  const auto choose = [](const char* library, std::uint32_t ranks, std::uint64_t block) {
    return load_library(library).collectives.choose({Collective::allgather, ranks, {block}, {block * ranks}});
  };
  EXPECT_EQ(choose("openmpi-1.4", 8, 4), Algorithm::recursive_doubling);
  EXPECT_EQ(choose("openmpi-1.4", 9, 5555), Algorithm::bruck);
  EXPECT_EQ(choose("openmpi-1.4", 9, 5556), Algorithm::ring);
  EXPECT_EQ(choose("openmpi-1.4", 10, 5000), Algorithm::neighbour_exchange);
  EXPECT_EQ(choose("openmpi-4.1", 9, 1 << 20), Algorithm::bruck);
  EXPECT_THAT(load_library("openmpi-1.4").collectives.switch_points(Collective::allgather, 9),
              ElementsAre(Bytes{5556}));
}

TEST(CollectiveRules, RefuseWhatCannotBeRun) {
  const auto parse = [](const char* text) { return [=] { parse_library(text, "my.toml"); }; };
  EXPECT_THAT(parse("[collective.bcast]\nrules = [{ use = ['binomal'] }]"),
              ThrowsMessage<InputError>("my.toml:2: bcast has no algorithm 'binomal'; did you mean 'binomial'?"));
  EXPECT_THAT(parse("[collective.bcast]\nrules = [{ use = ['flat', 9, 'chain', 8, 'flat'] }]"),
              ThrowsMessage<InputError>(HasSubstr("'8' is not a size above")));
  EXPECT_THAT(parse("[collective.bcast]\nrules = [{ use = ['flat', 9] }]"),
              ThrowsMessage<InputError>(HasSubstr("with sizes between")));
  EXPECT_THAT(parse("[collective.gatherv]\nrules = [{ use = ['flat', 9, 'linear'] }]"),
              ThrowsMessage<InputError>(HasSubstr("share no size")));
}

}  // namespace
}  // namespace mpirewind
