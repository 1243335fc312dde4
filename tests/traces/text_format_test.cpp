#include <gmock/gmock.h>

#include <csignal>
#include <sstream>

#include "tests/traces/random_trace.hpp"
#include "tests/traces/trace_contents.hpp"
#include "traces/error.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// Position 0 is MPI_Init.
Call call_at(const Trace& trace, std::size_t thread, Position position) {
  return trace.threads.at(thread).events.call(position);
}

std::string text_of(const Trace& trace) {
  std::ostringstream out;
  write_text_trace(trace, out);
  return out.str();
}

std::string refusal_of_text(std::string_view text) {
  try {
    parse_text_trace(text, "t");
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(TextFormat, ImpliesInitAndFinalize) {
  const Trace trace = parse_text_trace("0: Send to=1 tag=3 bytes=64 @halo.c:41:exchange\n1: Recv from=0 tag=3");
  EXPECT_EQ(call_at(trace, 0, 0).function, Function::Init);
  EXPECT_EQ(call_at(trace, 0, 2).function, Function::Finalize);
  EXPECT_THAT(calls_of(trace, 0), ElementsAre("MPI_Send(64 B, dest=1, tag=3, MPI_COMM_WORLD)"));
  EXPECT_THAT(calls_of(trace, 1), ElementsAre("MPI_Recv(source=0, tag=3, MPI_COMM_WORLD)"));
  EXPECT_EQ(trace.sites[call_at(trace, 0, 1).site], (Stack{{.function = "exchange", .file = "halo.c", .line = 41}}));
  EXPECT_EQ(trace.census.calls, 6);
}

TEST(TextFormat, ExpandsRangesRepeatsAndExpressions) {
  const Trace trace = parse_text_trace(
      "ranks 4\nall: repeat 2 as i { Send to=(rank - 2)%size tag=10*i+next bytes=1 KiB }\n0-3/2: Barrier");
  EXPECT_THAT(calls_of(trace, 1), ElementsAre("MPI_Send(1,024 B, dest=3, tag=2, MPI_COMM_WORLD)",
                                              "MPI_Send(1,024 B, dest=3, tag=12, MPI_COMM_WORLD)"));
  EXPECT_EQ(calls_of(trace, 2).back(), "MPI_Barrier(MPI_COMM_WORLD)");
}

TEST(TextFormat, ARepeatSpansSeveralRanks) {
  const Trace trace = parse_text_trace("repeat 3\n 0: Send to=1\n 1: Recv from=0\n repeat 0 { Barrier }\nend");
  EXPECT_EQ(calls_of(trace, 0).size(), 3);
  EXPECT_EQ(calls_of(trace, 1).size(), 3);
}

TEST(TextFormat, ANameTurnsNullWhenItsRequestCompletes) {
  const Trace trace = parse_text_trace(
      "0: Irecv from=any tag=4 bytes=16 -> a; Isend to=1 -> b; Waitany a,b -> b; Waitany a b -> a from=1; Isend to=1; "
      "Wait");
  EXPECT_THAT(trace.lists[call_at(trace, 0, 3).items], ElementsAre(0, 1));
  EXPECT_THAT(trace.completions(call_at(trace, 0, 3)), ElementsAre(Completion{1}));
  EXPECT_THAT(trace.lists[call_at(trace, 0, 4).items], ElementsAre(0, raw(Handle::null)));
  EXPECT_THAT(trace.completions(call_at(trace, 0, 4)), ElementsAre(Completion{0, {Rank{1}, Tag{4}, {16}}}));
  EXPECT_EQ(call_at(trace, 0, 5).request, Handle{0});
  EXPECT_THAT(trace.lists[call_at(trace, 0, 6).items], ElementsAre(0));
}

TEST(TextFormat, APersistentRequestOutlivesItsWait) {
  const Trace trace = parse_text_trace("0: Send_init to=0 -> p; Start; Wait; Start p; Wait p; Request_free");
  EXPECT_THAT(trace.lists[call_at(trace, 0, 5).items], ElementsAre(0));
  EXPECT_EQ(call_at(trace, 0, 6).handle, Handle{0});
}

TEST(TextFormat, ALeakedHandleKeepsItsNumber) {
  const Trace trace = parse_text_trace("0: repeat 2 { Comm_dup -> c }; Comm_free c; Comm_dup; Barrier c");
  EXPECT_EQ(call_at(trace, 0, 2).made, Handle{3});
  EXPECT_EQ(call_at(trace, 0, 4).made, Handle{3});
  EXPECT_EQ(call_at(trace, 0, 5).comm, Handle::null);
}

TEST(TextFormat, FillsTheHalvesOfACollectiveWhereDataFlows) {
  const Trace trace = parse_text_trace(
      "0-2: Bcast root=1 count=5 type=int; Gatherv counts=1,2,3 type=int; Reduce_scatter counts=4, 5, 6");
  EXPECT_EQ(call_at(trace, 1, 1).send.count, 5);
  EXPECT_EQ(call_at(trace, 1, 1).receive, Side{});
  EXPECT_EQ(call_at(trace, 0, 1).send, Side{});
  EXPECT_EQ(call_at(trace, 0, 1).receive.count, 5);
  EXPECT_THAT(trace.lists[call_at(trace, 0, 2).receive.counts], ElementsAre(1, 2, 3));
  EXPECT_EQ(call_at(trace, 2, 2).send.count, 3);
  EXPECT_EQ(call_at(trace, 2, 2).receive, Side{});
  EXPECT_EQ(call_at(trace, 1, 3).receive.count, 5);
  EXPECT_EQ(call_at(trace, 1, 3).reduction, Reduction::sum);
}

TEST(TextFormat, FindsTheRootOfASubCommunicator) {
  const Trace trace = parse_text_trace("0-2: Comm_split members=2,1 -> c\n1,2: Bcast c root=0 bytes=4");
  EXPECT_EQ(call_at(trace, 0, 1).made, Handle::null);
  EXPECT_EQ(call_at(trace, 2, 2).send.count, 4);
  EXPECT_EQ(call_at(trace, 1, 2).receive.count, 4);
}

TEST(TextFormat, LinksJobs) {
  const Trace trace = parse_text_trace(R"(
    0-1: repeat 2 { Comm_spawn -> c; Comm_disconnect c }; Comm_accept
    1-2:0-2: Comm_get_parent -> p; Comm_disconnect p
    3:0: Comm_connect)");
  EXPECT_EQ(call_at(trace, 0, 3).value, 2);
  EXPECT_THAT(trace.lists[call_at(trace, 0, 3).items], ElementsAre(3));
  EXPECT_EQ(call_at(trace, 1, 3).items, ListId::none);
  EXPECT_TRUE(trace.jobs[2].spawned);
  EXPECT_FALSE(trace.jobs[3].spawned);
  EXPECT_EQ(call_at(trace, 0, 5).value, 1);
  EXPECT_EQ(call_at(trace, 8, 1).value, 1);
}

TEST(TextFormat, LinesOrderTheCallsOfThreads) {
  const Trace trace = parse_text_trace("0.1: Irecv from=0 -> r\n0: compute 2 ms; Send to=0 took=5us\n0.1: Wait r");
  EXPECT_EQ(call_at(trace, 0, 0).value, 3);
  const Timing send = trace.threads[0].events.timing(1);
  EXPECT_GT(send.start, 2ms);
  EXPECT_EQ(send.duration, 5us);
  EXPECT_GT(trace.threads[1].events.timing(1).start, send.end());
}

TEST(TextFormat, AFateOrAnUnfinishedCallReplacesFinalize) {
  const Trace trace = parse_text_trace(
      "0: Recv from=1 -> unfinished\n1: signalled SIGBUS @a.c:3\n2: unknown\n3: Abort code=7\n4: Iprobe from=any -> "
      "empty repeats=9; stopped quiet=1s working");
  EXPECT_EQ(trace.processes[0].ending, (Ending{.fate = Fate::stopped, .quiet = 60s}));
  EXPECT_EQ(trace.threads[0].events.size(), 2);
  EXPECT_EQ(trace.processes[1].ending.code, SIGBUS);
  EXPECT_EQ(trace.threads[1].events.size(), 1);
  EXPECT_TRUE(trace.threads[2].events.empty());
  EXPECT_EQ(trace.processes[3].ending.code, 7);
  EXPECT_EQ(trace.processes[4].ending, (Ending{.fate = Fate::stopped, .quiet = 1s, .working = true}));
  EXPECT_EQ(trace.threads[4].events.timing(1).repeats, 9);
}

TEST(TextFormat, DeclaresDerivedTypes) {
  const Trace trace =
      parse_text_trace("type cell signature=int*2, double extent=24 true-lb=4\n0: Send to=0 bytes=32 type=cell");
  const Side side = call_at(trace, 0, 1).send;
  EXPECT_EQ(side.count, 2);
  EXPECT_EQ(trace.types[side.type],
            (Datatype{"MPI_Type_create_struct", {16}, 0, 24, 4, 16, {{"MPI_INT", {4}, 2}, {"MPI_DOUBLE", {8}, 1}}}));
}

TEST(TextFormat, ReadsTextAsPeopleSaveIt) {
  const auto clean = contents_of(parse_text_trace("0: Isend to=1 bytes=4000 -> r\n0: Wait r\n1: Recv from=any\n"));
  for (const char* const saved :
       {"\ufeff0: Isend to=1 bytes=4000 -> r\r\n\r\n0: Wait r\r\n1: Recv from=any",
        "0:\tMPI_ISEND\tTO = 1, Bytes=4\u00a0kB->R  # why\r  wait r\r1 :recv source=MPI_ANY_SOURCE\r"}) {
    EXPECT_EQ(contents_of(parse_text_trace(saved)), clean) << saved;
  }
}

TEST(TextFormat, NamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"0: Barrier\n0: Sned to=1", "t:2: 'Sned' is no MPI function that a trace can hold; did you mean 'Send'?"},
      {"0: Send to=1 byts=4", "t:1: MPI_Send does not take 'byts'; did you mean 'bytes'?"},
      {"0: Send from=1", "MPI_Send does not take 'from'"},
      {"0: Send", "MPI_Send needs to=RANK"},
      {"0: Send to=1 to=2", "'to' repeats"},
      {"0: Send to=1 bytes=4,5", "is not a size"},
      {"0: Send to=1 bytes=6 type=int", "no whole number of elements"},
      {"0: Send to=99999999999", "is not between"},
      {"0: Send to=1/0", "divides by"},
      {"0: Send to=1 type=dubble", "did you mean 'double'?"},
      {"0: Isend to=1 -> left; Wait lfet", "did you mean 'left'?"},
      {"0: Recv from=0 -> empty", "does not take 'empty'"},
      {"0: stopped; Barrier", "has already ended"},
      {"0: Other name=\"x", "not closed"},
      {"ranks 2\n2: Barrier", "t:2: there is no rank 2 in a job of 2 ranks"},
      {"Barrier\n0: Barrier", "t:1: 'Barrier' comes before any rank"},
      {"all: Barrier", "add a line such as 'ranks 4'"},
      {"0: repeat 2 {\nBarrier\n", "t:1: this repeat is never closed"},
      {"0: Barrier }", "no repeat to end"},
      {"", "the trace has no process"},
      {"mpirewind-trace 4\n0: Barrier", "use a newer mpirewind"},
      {"0-99999999: Barrier", "at most 1,048,576 processes"},
      {"0-999: repeat 100000 { repeat 100000 { Barrier } }", "at most 200,000,000 statements"},
      {"0: Alltoallv counts=0-99999999999", "entries in a list"},
      {"0: Send to=" + std::string(99, '('), "levels of nesting"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(refusal_of_text(text), HasSubstr(cause)) << text;
}

TEST(TextFormat, ReadsWhatCallsOnWindowsAndGroupsPass) {
  const Trace trace = parse_text_trace(
      "0-1: Comm_create group=1; Win_create base=null size=64; Win_fence assert=noput,MPI_MODE_NOSTORE; "
      "Win_flush to=1; Win_flush_all; Buffer_attach base=automatic");
  EXPECT_THAT(
      calls_of(trace, 0),
      ElementsAre("MPI_Comm_create(group=[1], MPI_COMM_WORLD)", "MPI_Win_create(NULL, 64 B, MPI_COMM_WORLD)",
                  "MPI_Win_fence(MPI_MODE_NOSTORE|MPI_MODE_NOPUT, window 2)", "MPI_Win_flush(target=1, window 2)",
                  "MPI_Win_flush_all(window 2)", "MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC)"));
  EXPECT_EQ(call_at(trace, 0, 1).made, Handle::null);
}

TEST(TextFormat, WhatVersionOneLeftOutStaysUnknown) {
  const Trace trace = parse_text_trace(
      "mpirewind-trace 1\n0: Comm_attach_buffer comm=world; Comm_create; Win_create; Win_fence; Win_flush");
  EXPECT_EQ(call_at(trace, 0, 1).base, Address::unknown);
  EXPECT_FALSE(call_at(trace, 0, 2).empty_group);
  EXPECT_EQ(call_at(trace, 0, 3).base, Address::unknown);
  EXPECT_FALSE(call_at(trace, 0, 4).assertions.known());
  EXPECT_EQ(call_at(trace, 0, 5).send.peer, Rank::none);
}

TEST(TextFormat, WritesOrdinaryCallsPlainly) {
  const std::string text =
      text_of(parse_text_trace("0-1: Irecv from=any count=2 type=int @a.c:7; Wait -> from=1; Bcast bytes=8"));
  EXPECT_THAT(text, HasSubstr("1: Irecv from=any tag=0 count=2 type=int -> req=0 @a.c:7\n"
                              "1: Wait 0 -> index=0 from=1 tag=0 bytes=8\n"
                              "1: Bcast root=0 bytes=8\n"));
}

TEST(TextFormat, AWrittenTraceThatIsCutShortHasAGap) {
  const std::string text = text_of(parse_text_trace("0: Send to=1 bytes=4096\n1: Recv from=0 bytes=4096"));
  const Trace cut = parse_text_trace(text.substr(0, text.rfind("96")));
  ASSERT_EQ(cut.gaps.size(), 1);
  EXPECT_EQ(cut.processes[0].ending.fate, Fate::exited);
  EXPECT_EQ(cut.processes[1].ending.fate, Fate::unknown);
  EXPECT_THAT(calls_of(cut, 1), testing::IsEmpty());
}

TEST(TextFormat, LosesNothingOfRandomTraces) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const Trace trace = random_trace(seed);
    ASSERT_THAT(contents_of(parse_text_trace(text_of(trace))), testing::ContainerEq(contents_of(trace)))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace mpirewind
