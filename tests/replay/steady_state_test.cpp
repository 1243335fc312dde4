// A run that skips the cycles of a steady loop, against the same run in full. MPIREWIND_PROGRAMS sets how many random
// loops are tried.
#include <fmt/format.h>

#include <cstdlib>

#include "models/random.hpp"
#include "sim/run/run.hpp"
#include "sim/run/strategies/skipping.hpp"
#include "tests/support/audited.hpp"
#include "traces/error.hpp"

namespace mpirewind::audited {
namespace {

std::uint64_t random_loop_count(std::uint64_t usual) {
  const char* asked = std::getenv("MPIREWIND_PROGRAMS");  // NOLINT(concurrency-mt-unsafe)
  return asked != nullptr ? std::stoull(asked) : usual;
}

std::string any_of(Random& random, const std::vector<std::string>& choices) {
  return choices[random.between(0, choices.size() - 1)];
}

// `tag` is for the exchanges within one cycle.
std::string random_loop(Random& random, int cycles, const std::string& tag) {
  const std::uint64_t last = random.between(1, 4);
  const std::string all = fmt::format("0-{}:", last);
  std::string body;
  std::string before;
  std::string after;
  for (std::uint64_t line = 10, end = 10 * random.between(2, 4); line < end; line += 10) {
    const std::string bytes = "bytes=" + any_of(random, {"8", "3000", "70000"});
    const std::string shape =
        any_of(random, {("{0} Irecv from=prev {1} tag={2} @a.c:{3}1 -> r; Isend to=next {1} tag={2} @a.c:{3}2 -> s; "
                         "Waitall r,s @a.c:{3}3"),
                        "{0} Sendrecv to=prev from=next {1} tag={2} @a.c:{3}1", "{0} Allreduce {1} @a.c:{3}1",
                        "{0} Bcast root=1 {1} @a.c:{3}1; Barrier @a.c:{3}2",
                        "{0} Comm_dup world @a.c:{3}1 -> c; Alltoall c {1} @a.c:{3}2; Comm_free c @a.c:{3}3",
                        "0: Ssend to=1 {1} tag={2} @a.c:{3}1\n1: Recv from=0 {1} tag={2} @a.c:{3}2"});
    body += fmt::format("{} compute {}\n", random.chance(0.5) ? all : "1:", any_of(random, {"0ns", "700ns", "40us"}));
    body += fmt::format(fmt::runtime(shape), all, bytes, tag, line / 10 + 1) + "\n";
  }
  if (random.chance(0.3)) {
    before = all + " Ibarrier @a.c:1 -> b\n";
    body += all + " Wait b @a.c:70; Ibarrier @a.c:71 -> b\n";
    after = all + " Wait b @a.c:80\n";
  }
  after += any_of(random,
                  {"", "0: Barrier @a.c:90\n1: Allreduce @a.c:91", "0-1: Ssend to=1-rank tag=7 @a.c:90 -> unfinished"});
  return fmt::format("{}{}{} repeat {} as i {{\n{}}}\n{}", on_open_mpi, before, all, cycles, body, after);
}

std::string findings_of(Report report) {
  report.replay.reset();
  report.notes.clear();
  report.simulated_time = {};
  return to_json(report);
}

bool has_skipped(const Report& report) { return testing::Value(report.notes, has_line_with("were added up")); }

// Tells whether it skipped.
bool expect_same_as_in_full(const std::string& text, const WhatIf& what_if) {
  SCOPED_TRACE(text + testing::PrintToString(what_if.faults));
  const Trace trace = parse_text_trace(text);
  const Report skipping = replay_report(trace, {what_if});
  const Report in_full = replay_report(trace, {.what_if = what_if, .may_skip = false});
  EXPECT_FALSE(has_skipped(in_full));
  EXPECT_EQ(findings_of(skipping), findings_of(in_full));
  EXPECT_NEAR(static_cast<double>(skipping.replay.value().simulated.count()),
              static_cast<double>(in_full.replay.value().simulated.count()), 2);
  return has_skipped(skipping);
}

TEST(SteadyState, ARandomReplayEndsAsItDoesInFull) {
  const std::uint64_t count = random_loop_count(12);
  std::uint64_t skipped = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    Random random(seed);
    const std::string text = random_loop(random, 8, any_of(random, {"1", "i"}));
    WhatIf what_if{.cycles = 12'000 + seed};
    if (random.chance(0.5)) what_if.ranks_per_node = 1;
    const std::string fault =
        any_of(random, {"", "", "crash:rank=1,cycle=11500", "pause:rank=0,at=90ms,for=1ms", "slow:rank=1,factor=2",
                        "crash:rank=1,nth=11000", "delay-message:nth=11000,for=5ms"});
    if (!fault.empty()) what_if.faults = {fault};
    skipped += expect_same_as_in_full(text, what_if) ? 1 : 0;
  }
  EXPECT_GT(skipped, count / 3);
}

const std::string counting_ring =
    on_open_mpi + "0-3: repeat 8 as i { compute 1us; Sendrecv to=next from=prev tag=i*100 @a.c:1 }";

TEST(SteadyState, AReplayOfAnyLengthFindsTheTagThatIsTooHigh) {
  const Report report = replayed(counting_ring, {.library = "mpich-4.0", .cycles = 20'000'000});
  EXPECT_TRUE(has_skipped(report));
  EXPECT_EQ(the(Kind::invalid_argument, report).first_failing_cycle, 2'684'356);
}

TEST(SteadyState, AFaultStrikesTheTagThatItNames) {
  EXPECT_TRUE(expect_same_as_in_full(counting_ring, {.cycles = 60'000, .faults = {"lose-message:from=1,tag=5000000"}}));
}

std::string with_fixed_tag(const std::string& receives) {
  return on_open_mpi +
         "repeat 8 as i {\n0: Isend to=1 tag=i type=double count=9 @a.c:1 -> a; Isend to=1 tag=29999 type=int count=1 "
         "@a.c:2 -> b; Waitall a,b @a.c:3\n1: " +
         receives + "\n0-1: Barrier @a.c:6 }";
}
const std::string counted = "Recv from=0 tag=i type=double count=9 @a.c:4";
const std::string fixed = "Recv from=0 tag=29999 type=int count=1 @a.c:5";

TEST(SteadyState, StopsWhereACountingTagMeetsAnother) {
  const Report report = replayed(with_fixed_tag(fixed + ";" + counted), {.cycles = 10'000'000});
  EXPECT_THAT(to_json(report), testing::HasSubstr("mismatch"));
  EXPECT_TRUE(expect_same_as_in_full(with_fixed_tag(counted + ";" + fixed), {.cycles = 90'000}));
}

TEST(SteadyState, ACheckDoubtsOnlyTagsThatMeetInMessagesThatOvertake) {
  const auto words = [](const std::string& receives, std::uint64_t cycles) {
    return to_json(checked(with_fixed_tag(receives), {.cycles = cycles}));
  };
  EXPECT_THAT(words(fixed + ";" + counted, 30'000), testing::HasSubstr("in cycle 30,000 the tag of MPI_Isend"));
  EXPECT_THAT(words(fixed + ";" + counted, 29'999), testing::Not(testing::HasSubstr("the tag of")));
  EXPECT_THAT(words(counted + ";" + fixed, 30'000), testing::Not(testing::HasSubstr("the tag of")));
}

TEST(SteadyState, IsNotFoundWhereSomethingGrowsOrIsLeftToChance) {
  EXPECT_FALSE(has_skipped(replayed(counting_ring, {.cycles = 30'000, .faults = {"jitter:max=1us"}})));
  EXPECT_FALSE(has_skipped(
      replayed(on_open_mpi + "0-1: repeat 8 { Type_contiguous @a.c:1; Barrier @a.c:2 }", {.cycles = 40'000})));
  // The receiver falls ever further behind.
  EXPECT_FALSE(has_skipped(replayed(
      on_open_mpi + "0: repeat 8 { compute 9us; Send to=1 @a.c:1 }\n1: repeat 8 { compute 10us; Recv from=0 @a.c:2 }",
      {.library = "smpi", .cycles = 60'000})));
}

TEST(SteadyState, WithoutItAReplayOfHoursIsRefused) {
  EXPECT_THAT(
      [] { replay_report(parse_text_trace(counting_ring), {.what_if = {.cycles = 1'000'000'000}, .may_skip = false}); },
      testing::ThrowsMessage<InputError>(testing::HasSubstr("check --cycles")));
}

TEST(SteadyState, ARandomRecordedRunEndsAsItDoesInFull) {
  const std::uint64_t count = random_loop_count(200);
  std::uint64_t skipped = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    Random random(seed);
    // One odd cycle of one rank must not be jumped over.
    const std::string text =
        random_loop(random, 300, any_of(random, {"1", "i/100", "i%3", "rank/1%2*(i/250)*(250/(i+1-i/250))"}));
    const Trace trace = parse_text_trace(text);
    const Program program(trace);
    ASSERT_TRUE(SkippingAsRecorded::suits(program));
    SkippingAsRecorded skipping(program);
    AsRecorded in_full;
    const RunOutcome quick = run({program, skipping, LibraryBehaviour::strictest()});
    const RunOutcome slow = run({program, in_full, LibraryBehaviour::strictest()});
    EXPECT_EQ(quick.machine.state().fingerprint(), slow.machine.state().fingerprint()) << text;
    EXPECT_EQ(quick.machine.steps(), slow.machine.steps()) << text;
    EXPECT_EQ(skipping.first_forced().has_value(), in_full.first_forced().has_value()) << text;
    EXPECT_EQ(quick.machine.anomalies().first_unmatched_call().has_value(),
              slow.machine.anomalies().first_unmatched_call().has_value())
        << text;
    skipped += skipping.skipped_calls() > 0 ? 1 : 0;
  }
  EXPECT_GT(skipped, count / 2);
}

TEST(SteadyState, ACheckStillCountsTheCollectivesThatItSkips) {
  const Report report = checked("0-3: repeat 5000 { Allreduce @a.c:1 }\n0: Barrier @a.c:2\n1-3: Allreduce @a.c:3");
  EXPECT_THAT(the(Kind::collective_mismatch, report).notes, has_line_with("collective call 5,001"));
}

TEST(FurtherCycles, ComputeAsLongAsTheRecordedOnesDidOnAverage) {
  const Report report =
      replayed("0: repeat 99 { compute 1ms; Barrier @a.c:1 }; compute 51ms; Barrier @a.c:1", {.cycles = 1000});
  EXPECT_NEAR(std::chrono::duration<double>(report.replay.value().simulated).count(), 0.099 + 901 * 0.002, 0.01);
}

}  // namespace
}  // namespace mpirewind::audited
