#include "traces/log/source_occasions.hpp"

#include <gmock/gmock.h>

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::Pair;

std::vector<std::pair<int, int>> occasions(LineFact::Kind kind, std::string_view text,
                                           Language language = Language::c) {
  std::vector<std::pair<int, int>> ranges;
  for (const LineFact& fact : occasional_lines({text, language})) {
    if (fact.kind == kind) ranges.emplace_back(fact.lines.first, fact.lines.last);
  }
  return ranges;
}

constexpr std::string_view stepper = R"(int main() {
  for (int n = 0; n < steps; ++n) {
    if (rank > 0) send();
    if (rank % 2 == 0) receive();
    if (n % 10 == 0) dump();
    if (n > 0 && n % 4 == 0) norm();
    if (n % 2 == 0 && n < 6) warm_up();
    if (n == 0) set_up();
    if (t >= next) { plot(); next += dt; }
    t += dt;
    if (n < 3) continue;
    solve();
  }
})";

TEST(OccasionalLines, StandUnderAConditionThatTheLoopChanges) {
  EXPECT_THAT(occasions(LineFact::Kind::occasional, stepper),
              ElementsAre(Pair(5, 5), Pair(6, 6), Pair(7, 7), Pair(8, 8), Pair(9, 9), Pair(11, 12)));
}

TEST(OccasionalLines, ArePeriodicIfTheConditionKeepsTurningTrue) {
  EXPECT_THAT(occasions(LineFact::Kind::periodic, stepper), ElementsAre(Pair(5, 5), Pair(6, 6), Pair(9, 9)));
  EXPECT_THAT(occasions(LineFact::Kind::periodic,
                        "do i = 1, n\n  if (mod(i, 5) == 0) then\n    call out()\n  end if\nend do", Language::fortran),
              ElementsAre(Pair(2, 3)));
  EXPECT_THAT(occasions(LineFact::Kind::periodic, "for i in range(n):\n  if i % 5 == 0:\n    out()", Language::python),
              ElementsAre(Pair(2, 3)));
}

TEST(ArmsThatMayEnd, AreThoseAgainstWhichTheConditionMayTurnForGood) {
  const auto ends = [](const std::string& condition) {
    const SourceFlow source(
        "int wanted(void) { return !strcmp(mode, \"x\"); }\nint main() {\n  for (int n = 0; n < steps; ++n) {\n    if "
        "(" +
            condition + ") refine();\n    error *= 0.5; done = test(); } }",
        Language::c);
    return !arms_that_may_end(source).empty();
  };
  for (const char* condition : {"error > tol", "n < 100", "!done", "n % 2 == 0 && n < 6", "!converged()"})
    EXPECT_TRUE(ends(condition)) << condition;
  for (const char* condition : {"n > 100", "n % 4 == 0", "rank == 0", "wanted()", "rand() < 9"})
    EXPECT_FALSE(ends(condition)) << condition;
}

TEST(OccasionalLines, DoNotIncludeACallWhoseResultIsChecked) {
  EXPECT_THAT(occasions(LineFact::Kind::occasional, "int main() { for (;;) if (MPI_Barrier(w)) MPI_Abort(w, 1); }"),
              testing::IsEmpty());
}

TEST(OccasionalLines, AreAcquiringIfTheyComeRoundAndFreeNothing) {
  EXPECT_THAT(occasions(LineFact::Kind::acquiring, R"(void plot(void) { MPI_Comm_dup(w, &c); }
int main() {
  for (int n = 0; n < steps; ++n) {
    if (n % 10 == 0) plot();
    if (n % 20 == 0) { plot(); MPI_Comm_free(&c); }
    if (n == 0) plot();
  }
})"),
              ElementsAre(Pair(4, 4)));
}

TEST(OccasionalLines, FollowACountThatIsSetBackAndAnEarlyReturn) {
  constexpr std::string_view text = R"(void regrid(struct mesh* m) { m->age = 0; divide(m); }
void set_up(void) {
  if (ready) return;
  ready = start();
}
int main() {
  while (more()) { set_up();
    if (++m.age >= 5) regrid(&m);
  }
})";
  EXPECT_THAT(occasions(LineFact::Kind::occasional, text), ElementsAre(Pair(3, 4), Pair(8, 8)));
  EXPECT_THAT(occasions(LineFact::Kind::periodic, text), ElementsAre(Pair(8, 8)));
}

}  // namespace
}  // namespace mpirewind
