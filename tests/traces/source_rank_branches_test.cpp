#include "traces/log/source_rank_branches.hpp"

#include <gmock/gmock.h>

namespace mpirewind {
namespace {

std::vector<std::uint32_t> lines_of_some_ranks(std::string_view text, Language language = Language::c) {
  std::vector<std::uint32_t> lines;
  for (const LineFact& fact : calls_of_some_ranks({text, language})) lines.push_back(fact.lines.first);
  return lines;
}

TEST(CallsOfSomeRanks, StandUnderAConditionThatFollowsTheRank) {
  EXPECT_THAT(lines_of_some_ranks(R"(void note(void) { write_attribute(file); }
int main() {
  MPI_Comm_rank(world, &me);
  int rows = total / (me + 1);
  if (rows > 0) puts("some");
  else create_dataset(file);
  if (me == 0) note();
  if (verbose) describe(file);
})"),
              testing::ElementsAre(1, 6));
  EXPECT_THAT(lines_of_some_ranks("if comm.rank == 0:\n  f.create_dataset('a')\nf.close()", Language::python),
              testing::ElementsAre(2));
}

TEST(CallsOfSomeRanks, IncludeThoseThatArePassedANumberWhichMayDiffer) {
  EXPECT_THAT(lines_of_some_ranks(R"(int main() {
  int n = 8, down, up;
  MPI_Comm_rank(world, &me);
  field[0] = me;
  MPI_Cart_shift(grid, 0, 1, &down, &up);
  decompose(&domain);
  grid_create(&handle);
  grid_sum(handle, field, n);
  grid_swap(field, me ^ 1);
  grid_shift(field, up);
  grid_shift(field, domain.left);
})"),
              testing::ElementsAre(9, 10, 11));
}

TEST(CallsOfSomeRanks, IncludeThoseThatArePassedAStructureWhichMayDiffer) {
  EXPECT_THAT(lines_of_some_ranks(R"(int main() {
  options one = {.width = 8, .periodic = (rank == 0)}, same = {.width = 8};
  other.periodic = rank == 0;
  grid_start(&one);
  grid_start(&other);
  grid_start(&plain);
})"),
              testing::ElementsAre(4, 5));
}

TEST(CallsWithSettings, PassANumberThatIsNoSize) {
  std::vector<std::uint32_t> lines;
  for (const LineFact& fact : calls_with_settings({R"(int main() {
  int n = 100, root = 2;
  double* u = malloc(n * sizeof *u), sums[4];
  grid_exchange(u, n, MPI_COMM_WORLD);
  grid_sum(sums, 4);
  grid_gather(u, n, root);
  grid_notify(0);
  grid_set_mode(grid, GRID_LAZY);
  printf("%d", root);
})",
                                                   Language::c}))
    lines.push_back(fact.lines.first);
  EXPECT_THAT(lines, testing::ElementsAre(6, 7, 8));
}

}  // namespace
}  // namespace mpirewind
