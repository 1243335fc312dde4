#include "sim/run/run.hpp"

#include <gtest/gtest.h>

#include "sim/run/strategies/along_witness.hpp"
#include "sim/run/strategies/as_recorded.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

constexpr const char* sends_first = "0-1: Send to=next; Recv from=prev";

TEST(Runner, TheLibraryDecidesWhetherCrossedSendsFinish) {
  const Trace trace = parse_text_trace(sends_first);
  const Program program(trace);
  AlongWitness strategy;
  EXPECT_FALSE(run({program, strategy, LibraryBehaviour::strictest()}).machine.finished());
  EXPECT_TRUE(run({program, strategy, LibraryBehaviour::buffers_all()}).machine.finished());
}

TEST(Runner, TheRecordingFinishesACallAgainstTheLibraryAndSaysWhich) {
  const Trace trace = parse_text_trace(sends_first);
  const Program program(trace);
  AsRecorded strategy;
  EXPECT_TRUE(run({program, strategy, LibraryBehaviour::strictest()}).machine.finished());
  EXPECT_EQ(strategy.first_forced(), (EventRef{ThreadId{0}, 1}));
}

TEST(Runner, GoesOnFromACopyOfAnOutcome) {
  const Trace trace = parse_text_trace(sends_first);
  const Program program(trace);
  AlongWitness nothing_buffered;
  const RunOutcome stuck = run({program, nothing_buffered});
  AlongWitness one_buffered({{Freedom::buffer, {ThreadId{0}, 1}}});
  EXPECT_TRUE(run({.program = program, .strategy = one_buffered, .from = &stuck.machine}).machine.finished());
  EXPECT_FALSE(stuck.machine.finished());
}

}  // namespace

}  // namespace mpirewind
