#include <gmock/gmock.h>

#include <set>

#include "sim/program/cycles/extend.hpp"
#include "sim/program/cycles/handles.hpp"
#include "traces/error.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::size_t cycles_in(const std::string& text) {
  const std::vector<Cycles> readings = find_cycles(parse_text_trace(text));
  return readings.empty() ? 0 : readings.front().count();
}

std::vector<Call> calls_named(const Trace& trace, Function function, std::uint32_t process = 0) {
  std::vector<Call> calls;
  for_each_call_of(trace, as<ProcessId>(process), [&](EventRef /*event*/, const Call& call) {
    if (call.function == function) calls.push_back(call);
  });
  return calls;
}

Trace with_cycles(const std::string& text, std::uint64_t count) {
  ExtendedTrace extended = extend_cycles(parse_text_trace(text), count);
  EXPECT_EQ(extended.cycles.count(), count);
  return std::move(extended.trace);
}

TEST(Cycles, NothingRepeatsInAStraightProgram) {
  const std::string text = "0: Send to=1; Barrier\n1: Recv from=0; Barrier";
  EXPECT_EQ(cycles_in(text), 0);
  EXPECT_THAT([&] { with_cycles(text, 5); }, ThrowsMessage<InputError>(HasSubstr("no repeating part")));
}

TEST(Cycles, AWarmUpIsNotTheMainLoop) {
  EXPECT_EQ(cycles_in("0-1: repeat 3 { Barrier @a.c:1 }; Bcast @a.c:2; repeat 7 { Allreduce @a.c:3; Bcast @a.c:4 }"),
            7);
}

TEST(Cycles, InnerLoopsLieInsideOneCycle) {
  EXPECT_EQ(cycles_in("0-1: repeat 4 { Bcast @a.c:1; repeat 6 { Allreduce @a.c:2 } }"), 4);
  EXPECT_EQ(cycles_in("0-1: repeat 4 { repeat 6 { Allreduce @a.c:2 }; Bcast @a.c:3 }"), 4);
  std::string uneven = "0-1:";
  for (const char* inner : {"2", "7", "3", "1", "4"})
    uneven += std::string(" Bcast @a.c:1; repeat ") + inner + " { Allreduce @a.c:2 };";
  EXPECT_EQ(cycles_in(uneven), 5);
}

TEST(Cycles, AHelperCalledAroundALoopDoesNotHideIt) {
  EXPECT_EQ(cycles_in("0-1: Barrier @timer.c:1; repeat 9 { Allreduce @a.c:2 }; Barrier @timer.c:1"), 9);
}

TEST(Cycles, FailedPollsDoNotCount) {
  EXPECT_EQ(cycles_in(R"(
    0: repeat 3 { Irecv from=1 @a.c:1 -> r; Test r @a.c:2 -> empty repeats=9; Test r @a.c:2 }
    1: repeat 3 { Send to=0 @a.c:3 })"),
            3);
}

TEST(Cycles, ACycleHoldsOneRoundOfTheMasterForEachWorker) {
  const Trace trace = with_cycles(R"(
    0: repeat 4 { repeat 2 as w { Recv from=any @a.c:1 -> from=w+1 } }
    1-2: repeat 4 { Send to=0 @a.c:2 })",
                                  10);
  EXPECT_EQ(calls_named(trace, Function::Recv).size(), 20);
  EXPECT_EQ(calls_named(trace, Function::Send, 2).size(), 10);
}

TEST(Cycles, CanBeFewerThanRecorded) {
  const Trace trace = with_cycles("0-1: Bcast @a.c:1; repeat 8 { Allreduce @a.c:2 }; Barrier @a.c:3", 3);
  EXPECT_EQ(calls_named(trace, Function::Allreduce).size(), 3);
  EXPECT_EQ(calls_named(trace, Function::Barrier).size(), 1);
}

TEST(Cycles, TagsKeepCounting) {
  const Trace trace =
      with_cycles("repeat 3 as i { 0: Send to=1 tag=10+2*i @a.c:1\n1: Recv from=0 tag=10+2*i @a.c:2 }", 5);
  std::vector<std::int32_t> tags;
  for (const Call& call : calls_named(trace, Function::Recv, 1)) tags.push_back(raw(call.receive.tag));
  EXPECT_THAT(tags, ElementsAre(10, 12, 14, 16, 18));
}

TEST(Cycles, WhatHappensEveryOtherCycleKeepsDoingSo) {
  const Trace trace = with_cycles("0-1: repeat 4 { repeat 2 { Allreduce @a.c:1; Bcast @a.c:2 }; Barrier @a.c:3 }", 20);
  const std::size_t steps = calls_named(trace, Function::Allreduce).size();
  EXPECT_EQ(calls_named(trace, Function::Barrier).size(), steps / 2);
}

TEST(Cycles, ARequestThatTheNextCycleCompletesIsCarriedOver) {
  const Trace trace = with_cycles(R"(
    0: Irecv from=1 @a.c:1 -> r; repeat 4 { Wait r @a.c:2; Irecv from=1 @a.c:3 -> r }; Wait r @a.c:4
    1: repeat 4 { Send to=0 @a.c:5 }; Send to=0 @a.c:6)",
                                  9);
  EXPECT_EQ(calls_named(trace, Function::Wait).size(), 10);
}

TEST(Cycles, AFinalWaitallGathersTheNewRequestsToo) {
  const Trace trace =
      with_cycles("0: repeat 3 { Isend to=1 @a.c:1 }; Waitall @a.c:2\n1: repeat 3 { Recv from=0 @a.c:3 }", 7);
  std::size_t gathered = 0;
  for (const Call& call : calls_named(trace, Function::Waitall)) gathered += trace.lists[call.items].size();
  EXPECT_EQ(gathered, 7);
}

TEST(Cycles, ChildrenAreSpawnedInOneLoopAndDismissedInAnother) {
  const std::string text = R"(
    0: Comm_spawn self @a.c:1 -> a; Comm_spawn self @a.c:1 -> b; Comm_spawn self @a.c:1 -> c
       Send a to=0 @a.c:2; Comm_disconnect a @a.c:3; Send b to=0 @a.c:2; Comm_disconnect b @a.c:3
       Send c to=0 @a.c:2; Comm_disconnect c @a.c:3
    1-3:0: Comm_get_parent -> p; Recv p from=0; Comm_disconnect p)";
  for (const std::uint64_t count : {2, 6}) {
    const Trace trace = with_cycles(text, count);
    EXPECT_EQ(trace.jobs.size(), count + 1);
    EXPECT_EQ(calls_named(trace, Function::Comm_disconnect).size(), count);
  }
}

TEST(Cycles, EachNewAcceptTakesItsOwnConnect) {
  const Trace trace = with_cycles(R"(
    0: Open_port port=p; repeat 2 { Comm_accept self port=p @a.c:1 -> c; Comm_disconnect c @a.c:2 }; Close_port
    1: repeat 2 { Comm_connect self port=p @a.c:3 -> c; Comm_disconnect c @a.c:2 })",
                                  4);
  std::set<std::int64_t> links;
  for (const Call& call : calls_named(trace, Function::Comm_accept)) links.insert(call.value);
  EXPECT_EQ(links.size(), 4);
}

TEST(Cycles, TooManyToReplayAreRefused) {
  EXPECT_THAT([] { with_cycles("0-1: repeat 3 { Barrier }", 100'000'000'000); },
              ThrowsMessage<InputError>(HasSubstr("check --cycles")));
}

}  // namespace
}  // namespace mpirewind
