#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <functional>

#include "tests/support/audited.hpp"

namespace mpirewind::audited {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

// Two ranks take 100 steps. `held` gives their bytes when a step begins, and it has the next step's after its Bcast.
std::string run_holding(const std::function<double(int)>& held, bool allocates = true) {
  std::string text = on_mpich + fmt::format("setting PHYSICAL_MEMORY {}\n0-1:\n", 4096 * mebibyte);
  const auto usage = [&](int step) {
    const std::int64_t bytes = std::llround(held(step) * mebibyte);
    return fmt::format("usage=20,{0},{0},{1}", bytes, allocates ? bytes : 1024 * mebibyte);
  };
  for (int step = 0; step < 100; ++step)
    text += fmt::format("Barrier {0} @a.c:2; Bcast {1} @a.c:4; Allreduce {1} @a.c:5\n", usage(step), usage(step + 1));
  return text;
}

// Each holds 48 + c MiB in cycle c, and the two have 4,096 MiB.
TEST(RisingMemory, HasARateAPlaceAndTheCycleThatFillsTheNode) {
  const std::string text = run_holding([](int step) { return 48 + step; });
  const Finding leak = the(Kind::leak, checked(text));
  EXPECT_EQ(leak.severity, Severity::warning);
  EXPECT_EQ(leak.summary, "the resident memory of ranks 0 and 1 rises by 1 MiB in each cycle");
  EXPECT_THAT(leak.notes, has_line_with("after MPI_Barrier at a.c:2, and by the end of MPI_Bcast at a.c:4"));
  EXPECT_EQ(leak.first_failing_cycle, 2001);
  for (const auto analyse : {checked, replayed}) {
    EXPECT_EQ(verdict_of(analyse(text, {.cycles = 1990})), Verdict::pass);
    EXPECT_EQ(the(Kind::exhaustion, analyse(text, {.cycles = 2001})).severity, Severity::error);
  }
  EXPECT_EQ(the(Kind::exhaustion, checked(text, {.cycles = 2000, .limits = {"memory=1GiB"}})).first_failing_cycle, 977);
}

TEST(RisingMemory, ThatSpeedsUpRunsOutSooner) {
  const Finding leak = the(Kind::leak, checked(run_holding([](int step) { return 48 + step * step / 500.0; })));
  EXPECT_NEAR(static_cast<double>(leak.first_failing_cycle.value()), 1001, 10);
}

TEST(RisingMemory, ThatIsSlightLeavesALongRunInDoubt) {
  const std::string text = run_holding([](int step) { return 48 + step / 100.0; });
  EXPECT_THAT(checked(text), IsClean());
  EXPECT_EQ(verdict_of(checked(text, {.cycles = 1'000'000})), Verdict::inconclusive);
}

TEST(RisingMemory, OfAScriptMayBeGarbage) {
  const std::string text = boost::replace_all_copy(run_holding([](int step) { return 48 + step; }), "a.c", "a.py");
  EXPECT_THAT(the(Kind::leak, checked(text)).notes, has_line_with("garbage that Python has yet to collect"));
  EXPECT_EQ(verdict_of(checked(text, {.cycles = 5000})), Verdict::inconclusive);
}

TEST(RisingMemory, MayComeInJumps) {
  const Finding leak = the(Kind::leak, checked(run_holding([](int step) { return 48 + step - step % 30; })));
  EXPECT_THAT(leak.summary, testing::HasSubstr("by 1 MiB in each cycle"));
}

TEST(RisingMemory, IsNoLeakIfItSettlesOrComesAndGoes) {
  const std::vector<std::function<double(int)>> bounded{[](int step) { return 48 + 20 * std::log(step + 1); },
                                                        [](int step) { return 48 + std::min(step, 60); },
                                                        [](int step) { return 48 + step % 40; },
                                                        [](int step) { return step < 70 ? 48 : 500; },
                                                        [](int step) { return 48 + step / 1000.0; },
                                                        [](int step) { return 148 - 100 * std::exp(-step / 30.0); }};
  for (const auto& held : bounded) EXPECT_THAT(checked(run_holding(held), {.cycles = 1'000'000'000}), IsClean());
}

TEST(RisingMemory, IsNoLeakIfItFillsWhatWasAllocatedBefore) {
  EXPECT_THAT(checked(run_holding([](int step) { return 48 + step; }, false), {.cycles = 1'000'000}), IsClean());
}

// The 45th file is the 65th descriptor.
TEST(RisingDescriptors, RunOutInTheStepThatOpensTheLast) {
  for (const char* opened : {"21+i", "20+i"}) {
    const std::string text = on_mpich + fmt::format(
                                            "setting RLIMIT_NOFILE 64\n0: Barrier usage=20 @a.c:1\n"
                                            "repeat 20 as i {{ Allreduce usage={} @a.c:3 }}",
                                            opened);
    EXPECT_EQ(the(Kind::exhaustion, checked(text, {.cycles = 100})).first_failing_cycle, 45) << opened;
  }
}

// One in every fourth step makes 20,000 by step 80,000, wherever in that period the recording ends.
TEST(RisingDescriptors, ThatRoseTooSeldomForATrendMayRunOut) {
  for (int steps = 5; steps <= 12; ++steps) {
    std::string text = on_mpich + "setting RLIMIT_NOFILE 20000\n0:\n";
    for (int step = 0; step < steps; ++step) text += fmt::format("Allreduce usage={} @a.c:3\n", 21 + step / 4);
    EXPECT_NE(verdict_of(checked(text, {.cycles = 80'000})), Verdict::pass) << steps;
    EXPECT_EQ(verdict_of(checked(text, {.cycles = 15'000})), Verdict::pass) << steps;
  }
}

// Open MPI takes one more for a moment, so the 44th file needs the 65th.
TEST(RisingDescriptors, OfMpiFilesCountFromWhatWasMeasured) {
  const Report report =
      checked(on_open_mpi + "setting RLIMIT_NOFILE 64\n0: repeat 20 as i { File_open world usage=21+i @a.c:3 }",
              {.cycles = 100});
  EXPECT_EQ(the(Kind::exhaustion, report).first_failing_cycle, 44);
}

}  // namespace
}  // namespace mpirewind::audited
