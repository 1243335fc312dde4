#include "traces/validate.hpp"

#include <gmock/gmock.h>

#include "traces/error.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

TEST(Validate, CutsAThreadBeforeAnUnsoundCall) {
  Trace sound = parse_text_trace("0: repeat 300 { Barrier }; exited");
  const ListId far = sound.lists.intern({1'000'000'000'000});
  const std::vector<Call> unsound{{.function = as<Function>(function_count)},
                                  {.site = SiteId{9}},
                                  {.request = Handle{-9}},
                                  {.send = {.type = TypeId{99}}},
                                  {.receive = {.types = far}},
                                  {.function = Function::Waitall, .items = far},
                                  {.function = Function::Waitany, .results = sound.intern(std::vector{Completion{3}})},
                                  {.function = Function::Comm_spawn, .value = 1}};
  for (const Call& call : unsound) {
    Trace trace = sound;
    trace.append(ThreadId{0}, {{.function = Function::Barrier}});
    EXPECT_NO_THROW(validate(trace));
    trace.threads[0].events.append({call});
    trace.append(ThreadId{0}, {{.function = Function::Finalize}});
    validate(trace);
    EXPECT_EQ(trace.census.calls, 302);
    EXPECT_FALSE(trace.census.functions.test(index(Function::Finalize)));
    EXPECT_EQ(trace.processes[0].ending.fate, Fate::unknown);
    EXPECT_THAT(trace.gaps.at(0).cause, testing::StartsWith("call 303 of rank 0"));
  }
}

TEST(Validate, KeepsTheProgramsOwnMistakes) {
  Trace trace = parse_text_trace("0: Send to=-5 tag=-7 count=-1 type=null comm=unknown -> error=rank");
  validate(trace);
  EXPECT_THAT(trace.gaps, testing::IsEmpty());
  EXPECT_EQ(trace.threads[0].events.call(1).send, (Side{-1, Rank{-5}, Tag{-7}, TypeId::null}));
}

TEST(Validate, CountsARunOfFailedPollsOnce) {
  Trace trace =
      parse_text_trace("0: Iprobe from=0 -> empty; Iprobe from=0 tag=1 -> empty; Barrier; Iprobe from=0 -> empty");
  validate(trace);
  EXPECT_EQ(trace.census.calls, 5);
}

TEST(Validate, ARecordThatBreaksOffIsAGap) {
  Trace trace = parse_text_trace("0: Barrier\n1: unknown");
  validate(trace);
  EXPECT_EQ(trace.gaps.at(0).cause, "the record of rank 1 is missing or cut short");
}

TEST(Validate, RefusesASignatureWithoutBytes) {
  Trace trace = parse_text_trace("type t size=8 element=x each=0\n0: Send to=0 type=t");
  EXPECT_THROW(validate(trace), InputError);
}

}  // namespace
}  // namespace mpirewind
