#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "tests/traces/scratch_folder.hpp"
#include "tests/traces/trace_contents.hpp"
#include "traces/error.hpp"
#include "traces/formats/simgrid.hpp"
#include "traces/formats/text.hpp"
#include "traces/load.hpp"
#include "traces/validate.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::ThrowsMessage;

// Each string holds the actions of one rank, between semicolons and without init and finalize.
Trace from_actions(const std::vector<std::string>& ranks) {
  std::string text;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    std::istringstream actions("init;" + ranks[rank] + (ranks[rank].empty() ? "finalize" : ";finalize"));
    for (std::string action; std::getline(actions, action, ';');) text += std::to_string(rank) + " " + action + "\n";
  }
  Trace trace = parse_simgrid_actions(text);
  validate(trace);
  return trace;
}

std::string actions_of(const Trace& trace) {
  std::ostringstream out;
  for (std::size_t rank = 0; rank < trace.processes.size(); ++rank)
    write_simgrid_actions(trace, as<ProcessId>(rank), out);
  return out.str();
}

auto is_hole_about(const std::string& cause) {
  return ElementsAre(testing::AllOf(testing::Field(&Gap::hole, true), testing::Field(&Gap::cause, HasSubstr(cause))));
}

TEST(SimGridFormat, ReadsMessagesWithTheirTypesTimesAndLines) {
  const Trace trace = from_actions(
      {"compute 2e6;sleep 0.001;location ring.c 12;isend 1 7 5 1;wait 0 1 7", "recv 0 7 -1;Ssend 0 0 1e3 0"});
  EXPECT_THAT(calls_of(trace, 0), ElementsAre("MPI_Isend(20 B, dest=1, tag=7, MPI_COMM_WORLD)", "MPI_Wait(request 0)"));
  EXPECT_THAT(calls_of(trace, 1), ElementsAre("MPI_Recv(source=0, tag=7, MPI_COMM_WORLD)",
                                              "MPI_Ssend(8,000 B, dest=0, tag=0, MPI_COMM_WORLD)"));
  const auto [call, timing] = trace.threads[0].events.at(1);
  EXPECT_EQ(timing.start, 3ms);
  EXPECT_EQ(trace.sites[call.site], (Stack{{.file = "ring.c", .line = 12}}));
  EXPECT_THAT(trace.gaps, IsEmpty());
}

TEST(SimGridFormat, AnArgumentOfInitMakesDoubleTheDefaultType) {
  EXPECT_THAT(calls_of(parse_simgrid_actions("0 init 1\n0 bcast 3\n0 finalize\n"), 0),
              ElementsAre("MPI_Bcast(24 B, root=0, MPI_COMM_WORLD)"));
}

// As smpirun -trace-ti writes them, with counts of 0 left out and junk where MPI ignores an argument.
TEST(SimGridFormat, ReadsCollectivesAsSimGridWritesThem) {
  const Trace trace = from_actions(
      {"gather 2 1 1 -1;gatherv 1 0 0 1 1 1;alltoall 0 1 1;reducescatter 0 0 0 1;ibcast 3 1 1;wait -333 -333 -3335",
       "gather 2 2 1 1 1;gatherv 0 1 2 1 1 1;alltoall 0 1 1;reducescatter 0 0 0 1;ibcast 3 1 1;wait 0 0 -3335"});
  EXPECT_THAT(calls_of(trace, 1), ElementsAre("MPI_Gather(8 B, root=1, MPI_COMM_WORLD)",
                                              "MPI_Gatherv(send 8 B, receive 12 B in all, root=1, MPI_COMM_WORLD)",
                                              "MPI_Alltoall(0 B, MPI_COMM_WORLD)", StartsWith("MPI_Reduce_scatter("),
                                              "MPI_Ibcast(12 B, root=1, MPI_COMM_WORLD)", "MPI_Wait(request 0)"));
  EXPECT_EQ(calls_of(trace, 0).front(), "MPI_Gather(8 B, root=1, MPI_COMM_WORLD)");
  EXPECT_THAT(trace.gaps, IsEmpty());
}

TEST(SimGridFormat, ATestFailedUnlessItsRequestIsNeverSeenAgain) {
  const Trace trace = from_actions(
      {"irecv 1 0 8;test 1 0 0;test 1 0 0;test 1 0 0;irecv 1 0 8;test 1 0 0;wait 1 0 0", "send 0 0 8;send 0 0 8"});
  const Sequence& events = trace.threads[0].events;
  EXPECT_EQ(events.call(2).outcome, Outcome::empty);
  EXPECT_EQ(events.timing(2).repeats, 2);
  EXPECT_EQ(events.call(3).outcome, Outcome::returned);
  EXPECT_EQ(events.call(5).outcome, Outcome::empty);
  EXPECT_EQ(events.call(6).function, Function::Wait);
  EXPECT_THAT(trace.gaps, IsEmpty());
}

TEST(SimGridFormat, SettlesATestLongAfterItWasRead) {
  std::string barriers;
  for (int turn = 0; turn < 1500; ++turn) barriers += ";barrier";
  const Trace trace = from_actions({"irecv 0 0 8;send 0 0 8;test 0 0 0" + barriers});
  EXPECT_EQ(trace.threads[0].events.call(3).function, Function::Test);
  EXPECT_EQ(trace.threads[0].events.call(3).outcome, Outcome::returned);
  EXPECT_EQ(trace.census.calls, 1505);
}

TEST(SimGridFormat, WaitsThatNameNoRequestAreSoundOnlyIfTheyLeaveNoneOpen) {
  const std::string open_two = "irecv 0 1 8;isend 0 1 8;";
  EXPECT_THAT(from_actions({open_two + "waitAny 2;compute 5;waitAny 2;barrier"}).gaps, IsEmpty());
  EXPECT_THAT(from_actions({open_two + "waitall 1;waitall 1;barrier"}).gaps, IsEmpty());
  EXPECT_THAT(from_actions({open_two + "waitAny 2;barrier;waitAny 2"}).gaps, is_hole_about("which requests"));
  EXPECT_THAT(from_actions({open_two + "waitall 2;wait 0 0 1"}).gaps, is_hole_about("which requests"));
}

TEST(SimGridFormat, TellsAWildcardFromTheNullProcessByWhatWasSent) {
  const Trace trace = from_actions({"recv -333 1 8;recv -333 2 8;send -333 0 8", "send 0 2 8"});
  EXPECT_THAT(calls_of(trace, 0), ElementsAre(HasSubstr("source=MPI_PROC_NULL"), HasSubstr("source=MPI_ANY_SOURCE"),
                                              HasSubstr("dest=MPI_PROC_NULL")));
  EXPECT_THAT(trace.gaps, IsEmpty());
  EXPECT_THAT(from_actions({"recv -333 1 8;recv -333 1 8", "send 0 1 8"}).gaps, is_hole_about("do not add up"));
}

TEST(SimGridFormat, WhatTheFormatLosesIsAHoleAndNoMismatch) {
  EXPECT_THAT(from_actions({"bcast 4", "barrier"}).gaps, is_hole_about("other communicators"));
  EXPECT_THAT(from_actions({"sendRecv 1 1 1 1 6 6", "recv 0 5 1;send 0 5 1"}).gaps, is_hole_about("MPI_Sendrecv"));
  EXPECT_THAT(from_actions({"Win_fence"}).gaps, is_hole_about("Win_fence"));
  EXPECT_THAT(from_actions({"send 3 0 1"}).gaps, is_hole_about("no actions"));
}

TEST(SimGridFormat, NoticesACutAtAnyByte) {
  const std::string text = "0 init\n1 init\n0 send 1 0 1000\n1 recv 0 0 1000\n0 finalize\n1 finalize";
  ASSERT_THAT(parse_simgrid_actions(text).gaps, IsEmpty());
  for (std::size_t length = 6; length < text.size(); ++length)
    EXPECT_THAT(parse_simgrid_actions(text.substr(0, length)).gaps, testing::Not(IsEmpty())) << "cut at " << length;
}

TEST(SimGridFormat, NamesTheLineAndTheCause) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"0 sned 1 0 8", "t:3: 'sned' is not a SimGrid action; did you mean 'send'?"},
           {"0 send 1 0", "t:3: send takes PEER TAG COUNT [TYPE], but has 2 arguments"},
           {"0 send 0 0 many", "t:3: 'many' is not a whole number"},
           {"0 send 0 0 1 99", "t:3: 99 is not the number of a SimGrid datatype"},
           {"0 compute -1", "t:3: '-1' is not an amount of work or time"},
           {"p0 init", "t:3: an action starts with a rank, and 'p0' is none"},
           {"4000000 init", "t:3: a trace may have at most 1,048,576 processes"},
           {"0 finalize\n0 init", "t:4: rank 0 goes on after its finalize, as if two runs were mixed"}}) {
    const std::string text = "# a comment\n0 init\n" + line + "\n";
    EXPECT_THAT([&] { parse_simgrid_actions(text, "t"); }, ThrowsMessage<InputError>(cause));
  }
}

TEST(SimGridFormat, ReadsAListAsPeopleSaveAndMoveIt) {
  const ScratchFolder folder;
  folder.write("clean/0.txt", "0 init\n0 send 1 0 8\n0 finalize\n");
  folder.write("clean/1.txt", "1 init\n1 recv 0 0 8\n1 finalize\n");
  folder.write("déjà vu/rank 0.txt",
               "\xef\xbb\xbf"
               "0 INIT\r\n\r\n0\tSend  1 0 8 # hello\r\n0 finalize");
  folder.write("déjà vu/rank 1.txt", "  1 init\n1 MPI_Recv 0 0 8\n1 finalize\n\n");
  const auto clean = contents_of(load_trace(folder.write("clean/list", "0.txt\n1.txt\n")));
  EXPECT_EQ(contents_of(load_trace(folder.write("déjà vu/list", "\xef\xbb\xbfrank 1.txt\r\n\r\nrank 0.txt"))), clean);
  EXPECT_EQ(contents_of(load_trace(folder.write("moved", "/old/home/clean/0.txt\nrun/clean/1.txt\n"))), clean);

  const Trace partial = load_trace(folder.write("clean/list", "0.txt\nlost.txt\n"));
  EXPECT_THAT(partial.gaps.at(0).cause, HasSubstr("list:2: there is no file 'lost.txt'"));
  EXPECT_EQ(partial.processes.at(1).ending.fate, Fate::unknown);
}

TEST(SimGridFormat, WritesSendrecvWithItsTags) {
  EXPECT_THAT(actions_of(parse_text_trace("0: Sendrecv to=0 from=0 tag=4 count=2 type=int after=5us")),
              HasSubstr("0 sleep 5000e-9\n0 irecv 0 4 2 1\n0 isend 0 4 2 1\n0 waitall 2\n"));
}

TEST(SimGridFormat, RefusesWhatItCannotExpress) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"0: Ssend to=0 @a.c:3",
            "MPI_Ssend: call 2 of rank 0 is MPI_Ssend(8 B, dest=0, tag=0, MPI_COMM_WORLD) at a.c:3"},
           {"0: Recv from=any", "a wildcard"},
           {"0: Comm_dup -> c; Barrier c", "a communicator other than MPI_COMM_WORLD"},
           {"0: Ibarrier; Wait", "MPI_Ibarrier"},
           {"0: Irecv from=0 -> a; Irecv from=0 -> b; Wait b", "the later of two requests"},
           {"0: Send to=0 bytes=3GiB", "above 2,147,483,647"},
           {"0: Recv from=0 -> unfinished", "a run that did not finish"},
           {"0: Barrier\n0.1: Send to=0", "several threads"},
           {"0: Barrier\n1:0: Barrier", "more than one job"}}) {
    const Trace trace = parse_text_trace(text);
    EXPECT_THAT([&] { actions_of(trace); }, ThrowsMessage<InputError>(HasSubstr(cause)));
  }
}

TEST(SimGridFormat, KeepsTheCallsOfRandomPrograms) {
  const std::vector<std::string> steps{"Irecv from=prev tag=# bytes=#; Send to=next tag=# bytes=#; Wait",
                                       "Isend to=next count=# type=int; Irecv from=prev count=# type=int; Waitall",
                                       "Barrier after=#us",
                                       "Bcast root=#%3 count=# type=double",
                                       "Reduce root=#%3 count=# type=long op=user",
                                       "Allreduce count=# type=float op=user",
                                       "Exscan count=# type=int op=user",
                                       "Gather root=#%3 count=# type=int",
                                       "Scatter root=#%3 bytes=#",
                                       "Allgather count=# type=short",
                                       "Alltoall bytes=#",
                                       "Gatherv root=#%3 counts=1,#,3 type=int",
                                       "Scatterv root=#%3 counts=#,0,3 type=int",
                                       "Allgatherv counts=2,#,0 type=int",
                                       "Alltoallv counts=#,#,# type=char",
                                       "Reduce_scatter counts=1,#,3 type=int op=user"};
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    std::mt19937_64 engine(seed);
    std::string text = "0-2:\n";
    for (int step = 0; step < 12; ++step) {
      const std::string number = std::to_string(engine() % 5);
      for (const char letter : steps[engine() % steps.size()]) text += letter == '#' ? number : std::string(1, letter);
      text += '\n';
    }
    const Trace original = parse_text_trace(text);
    const Trace copy = parse_simgrid_actions(actions_of(original));
    ASSERT_THAT(copy.gaps, IsEmpty()) << text;
    for (std::size_t rank = 0; rank < 3; ++rank) ASSERT_EQ(calls_of(copy, rank), calls_of(original, rank)) << text;
    ASSERT_EQ(actions_of(copy), actions_of(original)) << text;
  }
}

}  // namespace
}  // namespace mpirewind
