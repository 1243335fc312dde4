#include <fmt/format.h>
#include <gmock/gmock.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sim/program/objects.hpp"
#include "sim/program/program.hpp"
#include "traces/error.hpp"
#include "traces/formats/text.hpp"
#include "traces/merged_events.hpp"

namespace mpirewind {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Program program_of(const std::string& text) { return Program(std::make_shared<const Trace>(parse_text_trace(text))); }

std::size_t cycles_in(const std::string& text) {
  const Program program = program_of(text);
  return program.cycles() == nullptr ? 0 : program.cycles()->count();
}

std::vector<Call> calls_named(const Program& program, Function function, std::uint32_t process = 0) {
  std::vector<Call> calls;
  for_each_call_of(program.trace(), as<ProcessId>(process), [&](EventRef /*event*/, const Call& call) {
    if (call.function == function) calls.push_back(call);
  });
  return calls;
}

Program with_cycles(const std::string& text, std::uint64_t count) {
  Program program = program_of(text).with_cycles(count);
  EXPECT_EQ(program.cycles()->count(), count);
  return program;
}

// All that a Program says of each call, with objects known by their makers in place of their numbers.
std::vector<std::string> listing_of(const Program& program) {
  const Trace& trace = program.trace();
  std::vector<std::string> lines{fmt::format("{} calls", trace.census.calls)};
  for (std::size_t process = 0; process < trace.processes.size(); ++process) {
    LiveObjects<> objects;
    for_each_call_of(trace, as<ProcessId>(process), [&](EventRef event, const Call call) {
      const Select select = program.select(event);
      const Handler handler = select.handler.value_or(Handler());
      const RequestOutcome outcome = program.outcome(event, 0);
      std::string line = fmt::format(
          "{}:{} {} in cycle {} after {} ns; tags {} {}; took {} {} until {}; polls {} {}; matched {} cancel {}",
          process, event.position, name_of(call.function), program.cycle_of(event).value_or(0),
          program.compute_before(event).count(), raw(call.send.tag), raw(call.receive.tag), raw(handler.taken.source),
          raw(handler.taken.tag), handler.last_use, select.first_poll.value_or(0), select.later_wait.value_or(0),
          raw(outcome.status.value_or(Status()).tag), outcome.cancel.position);
      for (const Binding& binding : program.bindings(event)) line += fmt::format("; follows {}", binding.select);
      if (const auto job = job_started_by(trace, call)) line += fmt::format("; starts job {}", raw(*job));
      objects.for_each_used(trace, call,
                            [&](const LiveObject& used) { line += fmt::format("; uses {}", used.made.position); });
      objects.follow(trace, event, call);
      lines.push_back(line);
    });
  }
  return lines;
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

TEST(Cycles, TheSourceTellsAnInnerLoopFromABranch) {
  const std::string calls = "\n0-1: repeat 5 { repeat 4 { Allreduce @a.c:3; Bcast @a.c:4 }; Barrier @a.c:7 }";
  EXPECT_EQ(cycles_in("source a.c loops=1-8" + calls), 20);
  EXPECT_EQ(cycles_in("source a.c loops=1-8,2-5" + calls), 5);
}

TEST(Cycles, AnInnerLoopsFixedCountShowsWhereTheOuterGoesRound) {
  const std::string calls = "\n0-1: repeat 4 { repeat 15 { Allreduce @a.c:3 }; Barrier @a.c:7 }";
  EXPECT_EQ(cycles_in("source a.c loops=1-8,2-5*3" + calls), 20);
  // Only some of its iterations make calls.
  EXPECT_EQ(cycles_in("source a.c loops=1-8,2-5*4" + calls), 4);
}

TEST(Cycles, CallsOfALibraryInARowAreOneEach) {
  const std::string calls = R"(
      0-1: repeat 3 { repeat 4 { Bcast @/usr/lib/l.c:1:solve @a.c:2:main; repeat 2 { Scan @/usr/lib/l.c:2:solve @a.c:2:main } }
                      Barrier @a.c:4:main })";
  EXPECT_EQ(cycles_in("source a.c loops=1-5 occasional=3-4" + calls), 12);
  EXPECT_EQ(cycles_in("source a.c loops=1-5" + calls), 3);
}

TEST(Cycles, ALoopOfFixedLengthIsNotTheOneToExtend) {
  const std::string calls =
      "\n0-1: repeat 40 { Comm_dup world @a.c:2; Bcast @a.c:3 }; repeat 6 { Allreduce @a.c:6 }; repeat 90 { Reduce "
      "@a.c:9 }";
  EXPECT_EQ(cycles_in("source a.c loops=1-3*40,5-6,8-9*90" + calls), 6);
  EXPECT_EQ(cycles_in("source a.c loops=1-3,5-6*6,8-9*90" + calls), 40);
}

TEST(Cycles, ALoopWhoseObjectsALaterOneUsesSetsUpForIt) {
  std::string text = "0-1:";
  for (int field = 0; field < 20; ++field)
    text += fmt::format("Comm_dup world @a.c:1 -> c{0}; Bcast c{0} @a.c:2\n", field);
  for (int step = 0; step < 6; ++step) text += fmt::format("Allreduce c{} @a.c:3\n", step);
  EXPECT_EQ(cycles_in(text), 6);
}

TEST(Cycles, ALoopOfTheSourceTakesInWhatOnlyItsFirstAndLastStepsDo) {
  const Program program = program_of(
      "source a.c loops=1-9\n0-1: Bcast @a.c:2; repeat 4 { Barrier @a.c:3 }; repeat 3 { Scan @a.c:3 }; Reduce @a.c:8");
  const Loop& loop = program.cycles()->loops.front();
  EXPECT_EQ(loop.end() - loop.begin(), 9);
  EXPECT_EQ(loop.source().line, 1);
}

TEST(Cycles, TheUsersLoopGoesBeforeALibrarysLongerOne) {
  EXPECT_EQ(
      cycles_in("0-1: repeat 500 { Bcast @/usr/lib/l.c:1:set_up @a.c:1:main }; repeat 6 { Allreduce @a.c:3:main }"), 6);
}

const std::string directions = "0: repeat 6 as s { repeat 3 as d { Sendrecv to=0 from=0 tag=1000*s+d @a.c:3 } }";

TEST(Cycles, ArgumentsShowWhereAnOuterLoopWithNoCallOfItsOwnGoesRound) {
  EXPECT_EQ(cycles_in("source a.c loops=1-4,2-4\n" + directions), 6);
}

TEST(Cycles, TagsKeepCountingFromOnePeriodToTheNext) {
  const std::vector<Call> calls = calls_named(with_cycles(directions, 32), Function::Sendrecv);
  EXPECT_EQ(calls.back().send.tag, as<Tag>(10'001));
}

TEST(Cycles, BeginAtTheLineThatTheUserNames) {
  const Program program = program_of(
      "source src/a.c loops=1-8,3-6\n"
      "0-1: repeat 5 { Barrier @src/a.c:2; repeat 4 { Allreduce @src/a.c:5 } }");
  for (const auto& [place, count] :
       {std::pair("a.c:5", 20), {"a.c:3", 20}, {"src/a.c:4", 20}, {"a.c:2", 5}, {"a.c:7", 5}}) {
    EXPECT_EQ(program.with_cycle_at(place).cycles()->count(), count) << place;
  }
  EXPECT_EQ(calls_named(program.with_cycle_at("a.c:5").with_cycles(100), Function::Allreduce).size(), 100);
  EXPECT_THAT([&] { program.with_cycle_at("a.c:40"); }, ThrowsMessage<InputError>(HasSubstr("such as a.c:1")));
  EXPECT_THAT([&] { program.with_cycle_at("a.c"); }, ThrowsMessage<InputError>(HasSubstr("expected FILE:LINE")));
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

TEST(Cycles, OfALongThreadBeginWhereTheyDoInAShortOne) {
  const Program program = program_of(R"(
    0: repeat 7000 { Iprobe from=1 @a.c:1 -> empty; Barrier @a.c:2; Iprobe from=1 @a.c:3 -> empty; Bcast @a.c:4; Allreduce @a.c:5 }
    1: repeat 7000 { Barrier @a.c:2; Bcast @a.c:4; Allreduce @a.c:5 })");
  const Loop& loop = program.loops(ThreadId{0}).loops().at(0);
  ASSERT_EQ(loop.cycles(), 7000);
  for (std::size_t cycle = 0; cycle <= loop.cycles(); ++cycle) ASSERT_EQ(loop.start(cycle), 1 + 5 * cycle);
}

TEST(Cycles, EachThreadsLoopHasItsOwnAllocations) {
  const Program program = program_of(R"(
    0: Init_thread level=multiple
    0.1: repeat 12 { Comm_dup self @a.c:1 -> c; Barrier c @a.c:2 }
    0.2: repeat 15 { Comm_dup self @a.c:4 -> d; Comm_free d @a.c:5 })");
  const std::vector<ThreadId>& threads = program.trace().processes[0].threads;
  EXPECT_EQ(program.loops(threads.at(2)).allocations(0).at(0).kept, 0);
  EXPECT_EQ(program.loops(threads.at(1)).allocations(0).at(0).kept, 12);
}

TEST(Cycles, ACycleHoldsOneRoundOfTheMasterForEachWorker) {
  const Program program = with_cycles(R"(
    0: repeat 4 { repeat 2 as w { Recv from=any @a.c:1 -> from=w+1 } }
    1-2: repeat 4 { Send to=0 @a.c:2 })",
                                      10);
  EXPECT_EQ(calls_named(program, Function::Recv).size(), 20);
  EXPECT_EQ(calls_named(program, Function::Send, 2).size(), 10);
}

TEST(Cycles, CanBeFewerThanRecorded) {
  const Program program = with_cycles("0-1: Bcast @a.c:1; repeat 8 { Allreduce @a.c:2 }; Barrier @a.c:3", 3);
  EXPECT_EQ(calls_named(program, Function::Allreduce).size(), 3);
  EXPECT_EQ(calls_named(program, Function::Barrier).size(), 1);
}

TEST(Cycles, TagsKeepCounting) {
  const Program program =
      with_cycles("repeat 3 as i { 0: Send to=1 tag=10+2*i @a.c:1\n1: Recv from=0 tag=10+2*i @a.c:2 }", 5);
  std::vector<std::int32_t> tags;
  for (const Call& call : calls_named(program, Function::Recv, 1)) tags.push_back(raw(call.receive.tag));
  EXPECT_THAT(tags, ElementsAre(10, 12, 14, 16, 18));
}

TEST(Cycles, WhatHappensEveryOtherCycleKeepsDoingSo) {
  const Program program =
      with_cycles("0-1: repeat 4 { repeat 2 { Allreduce @a.c:1; Bcast @a.c:2 }; Barrier @a.c:3 }", 20);
  const std::size_t steps = calls_named(program, Function::Allreduce).size();
  EXPECT_EQ(calls_named(program, Function::Barrier).size(), steps / 2);
}

TEST(Cycles, ARequestThatTheNextCycleCompletesIsCarriedOver) {
  const Program program = with_cycles(R"(
    0: Irecv from=1 @a.c:1 -> r; repeat 4 { Wait r @a.c:2; Irecv from=1 @a.c:3 -> r }; Wait r @a.c:4
    1: repeat 4 { Send to=0 @a.c:5 }; Send to=0 @a.c:6)",
                                      9);
  EXPECT_EQ(calls_named(program, Function::Wait).size(), 10);
}

TEST(Cycles, AFinalWaitallGathersTheNewRequestsToo) {
  const Program program =
      with_cycles("0: repeat 3 { Isend to=1 @a.c:1 }; Waitall @a.c:2\n1: repeat 3 { Recv from=0 @a.c:3 }", 7);
  std::size_t gathered = 0;
  for (const Call& call : calls_named(program, Function::Waitall)) gathered += program.trace().lists[call.items].size();
  EXPECT_EQ(gathered, 7);
}

TEST(Cycles, ChildrenAreSpawnedInOneLoopAndDismissedInAnother) {
  const std::string text = R"(
    0: Comm_spawn self @a.c:1 -> a; Comm_spawn self @a.c:1 -> b; Comm_spawn self @a.c:1 -> c
       Send a to=0 @a.c:2; Comm_disconnect a @a.c:3; Send b to=0 @a.c:2; Comm_disconnect b @a.c:3
       Send c to=0 @a.c:2; Comm_disconnect c @a.c:3
    1-3:0: Comm_get_parent -> p; Recv p from=0; Comm_disconnect p)";
  for (const std::uint64_t count : {2, 6}) {
    const Program program = with_cycles(text, count);
    EXPECT_EQ(program.trace().jobs.size(), count + 1);
    EXPECT_EQ(calls_named(program, Function::Comm_disconnect).size(), count);
  }
}

TEST(Cycles, EachNewAcceptTakesItsOwnConnect) {
  const Program program = with_cycles(R"(
    0: Open_port port=p; repeat 2 { Comm_accept self port=p @a.c:1 -> c; Comm_disconnect c @a.c:2 }; Close_port
    1: repeat 2 { Comm_connect self port=p @a.c:3 -> c; Comm_disconnect c @a.c:2 })",
                                      4);
  std::set<std::int64_t> links;
  for (const Call& call : calls_named(program, Function::Comm_accept)) links.insert(call.value);
  EXPECT_EQ(links.size(), 4);
}

TEST(Cycles, LoopsNest) {
  const Program program =
      program_of("0-1: repeat 2 { Bcast @a.c:1; repeat 3 { Barrier @a.c:2; repeat 4 { Allreduce @a.c:3 } } }");
  std::vector<std::size_t> counts;
  for (auto loops = program.loops(ThreadId{0}).loops(); !loops.empty();
       loops = program.loops_inside(loops[0], 1).loops()) {
    ASSERT_EQ(loops.size(), 1);
    counts.push_back(loops[0].cycles());
  }
  EXPECT_THAT(counts, ElementsAre(2, 3, 4));
}

TEST(Cycles, AnotherCountGivesTheProgramThatWasWrittenWithIt) {
  for (const char* text : {
           // A leak beside an object that is freed, and requests that end in their cycle.
           R"(0-1: repeat {0} as i {{ Comm_dup @a.c:1 -> c; Irecv c from=next tag=i @a.c:2 -> r
                   Send c to=next tag=i @a.c:3; Wait r @a.c:4; Comm_free c @a.c:5; Comm_dup world @a.c:6 }})",
           // A receive that the next cycle completes, and that is cancelled in the end.
           R"(0: Irecv from=any @a.c:1 -> r; repeat {0} {{ Wait r @a.c:2 -> from=1; Irecv from=any @a.c:3 -> r }}
                 Cancel r @a.c:4; Wait r @a.c:5 -> cancelled
              1: repeat {0} {{ Send to=0 @a.c:6 }})",
           // A master whose replies follow the status, with tags that count.
           R"(0: repeat {0} as i {{ repeat 2 as w {{ Recv from=any tag=any @a.c:1 -> from=w+1 tag=10+i
                                                    Send to=w+1 tag=10+i @a.c:2 }} }}
              1-2: repeat {0} as i {{ Send to=0 tag=10+i @a.c:3; Recv from=0 tag=10+i @a.c:4 }})",
           // Polling loops, and the status of a wildcard request whose tag counts.
           R"(0: repeat {0} as i {{ Irecv from=any tag=i @a.c:1 -> r; Test r @a.c:2 -> empty repeats=9
                                   Test r @a.c:2 -> from=1 tag=i }}
              1: repeat {0} as i {{ Send to=0 tag=i @a.c:3 }})",
           // A job in each cycle.
           R"(0: repeat {0} {{ Comm_spawn self @a.c:1 -> c; Recv c from=0 @a.c:2; Comm_disconnect c @a.c:3 }}
              1-{0}:0: Comm_get_parent -> p; Send p to=0; Comm_disconnect p)",
       }) {
    const auto written_with = [&](std::uint64_t count) { return fmt::format(fmt::runtime(text), count); };
    for (const std::uint64_t count : {3, 6, 7, 8, 9, 300}) {
      ASSERT_EQ(listing_of(with_cycles(written_with(6), count)), listing_of(program_of(written_with(count))))
          << written_with(count);
    }
  }
}

TEST(Cycles, ARequestMayLiveForSeveralCycles) {
  // Each cycle waits for the request that is two cycles old.
  std::string text = "1: repeat 10 { Recv from=0 @a.c:4 }\n0: Isend to=1 @a.c:1 -> r0; Isend to=1 @a.c:1 -> r1\n";
  for (int cycle = 0; cycle < 8; ++cycle)
    text += fmt::format("Isend to=1 @a.c:2 -> r{}; Wait r{} @a.c:3\n", cycle + 2, cycle);
  text += "Waitall r8,r9 @a.c:5";
  for (const std::uint64_t count : {4, 9, 10, 500}) {
    const Program program = program_of(text).with_cycles(count);
    LiveObjects<> objects;
    std::vector<Position> started;
    std::vector<Position> completed;
    for_each_call_of(program.trace(), ProcessId{0}, [&](EventRef event, const Call& call) {
      objects.follow(program.trace(), event, call, [&](ObjectChange change, const LiveObject& request) {
        if (change == ObjectChange::started) started.push_back(request.made.position);
        if (change == ObjectChange::completed) completed.push_back(request.made.position);
      });
    });
    EXPECT_GE(started.size(), count);
    EXPECT_EQ(completed, started) << count;
  }
}

TEST(Cycles, AnyCallOfAVeryLongRunIsAtHand) {
  constexpr std::uint64_t count = 200'000'000;
  const Program program = with_cycles(R"(
    0: repeat 4 as i { Irecv from=any tag=i @a.c:1 -> r; Wait r @a.c:2 -> from=1 tag=i }
    1: repeat 4 as i { Send to=0 tag=i @a.c:3 })",
                                      count);
  const Loop& loop = program.cycles()->loops.front();
  const EventRef receive{loop.thread(), loop.start(count - 10)};
  EXPECT_EQ(program.cycle_of(receive), count - 9);
  EXPECT_FALSE(program.was_recorded(receive));
  EXPECT_EQ(std::max(program.call(receive).receive.tag, program.call(receive).send.tag), as<Tag>(count - 10));
  EXPECT_EQ(program.outcome({ThreadId{0}, program.length(ThreadId{0}) - 3}, 0).status.value().tag, as<Tag>(count - 1));
}

TEST(Cycles, TooManyToReplayAreRefused) {
  EXPECT_THAT([] { with_cycles("0-1: repeat 3 { Barrier }", 100'000'000'000'000); },
              ThrowsMessage<InputError>(HasSubstr("check --cycles")));
}

}  // namespace
}  // namespace mpirewind
