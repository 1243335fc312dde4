#include <gmock/gmock.h>

#include "tests/traces/otf2_script.hpp"
#include "tests/traces/scratch_folder.hpp"
#include "tests/traces/trace_contents.hpp"
#include "traces/describe.hpp"
#include "traces/error.hpp"
#include "traces/load.hpp"
#include "traces/text.hpp"

namespace mpirewind {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

class Otf2Format : public testing::Test {
 protected:
  std::filesystem::path write(std::vector<std::string> scripts, const std::string& creator = "Score-P 7.1") const {
    for (std::string& script : scripts) script = "MPI_Init;" + script + ";MPI_Finalize";
    return write_otf2(folder(), scripts, creator);
  }
  Trace read(const std::vector<std::string>& scripts, const std::string& creator = "Score-P 7.1") const {
    return load_trace(write(scripts, creator));
  }
  std::filesystem::path folder() const { return scratch_.path() / "archive"; }

 private:
  ScratchFolder scratch_;
};

TEST_F(Otf2Format, ReadsMessagesWithTheirModesTimesAndCallers) {
  const Trace trace =
      read({"+main;+solve;MPI_Comm_rank;MPI_Ssend send 1 0 7 64;-solve;-main", "MPI_Recv recv 0 0 7 64"});
  EXPECT_THAT(calls_of(trace, 0), ElementsAre("MPI_Ssend(64 B, dest=1, tag=7, MPI_COMM_WORLD)"));
  EXPECT_THAT(calls_of(trace, 1), ElementsAre("MPI_Recv(source=0, tag=7, MPI_COMM_WORLD)"));
  const auto [call, timing] = trace.threads[0].events.at(1);
  EXPECT_EQ(trace.sites[call.site], (Stack{{.function = "solve"}, {.function = "main"}}));
  EXPECT_EQ(timing, (Timing{6us, 2us}));
  EXPECT_EQ(trace.texts[trace.processes[1].host], "node7");
  EXPECT_THAT(trace.gaps, IsEmpty());
  EXPECT_THAT(trace.blind_spots, Contains(HasSubstr("wildcard")));
  EXPECT_EQ(contents_of(load_trace(folder())), contents_of(trace));
}

TEST_F(Otf2Format, ASendThatIsFreedLeavesNoRequest) {
  const Trace trace =
      read({"MPI_Request_free;MPI_Isend isend 0 0 1 8 40;MPI_Isend isend 0 0 2 8 41;MPI_Request_free;"
            "MPI_Wait sent 41;MPI_Isend isend 0 0 3 8 42;MPI_Request_free;MPI_Isend isend 0 0 4 8 42"});
  const Sequence& events = trace.threads[0].events;
  EXPECT_EQ(events.call(1).request, Handle::none);
  EXPECT_NE(events.call(2).request, Handle::none) << "it is waited for";
  EXPECT_EQ(events.call(4).request, Handle::none) << "its number is used again";
  EXPECT_NE(events.call(5).request, Handle::none) << "nothing frees it";
  EXPECT_THAT(trace.gaps, IsEmpty());
}

TEST_F(Otf2Format, AReceiveLearnsItsMessageFromItsCompletion) {
  const Trace trace =
      read({"MPI_Irecv posted 40;MPI_Isend isend 0 0 3 8 41;MPI_Irecv posted 42;MPI_Test tested 40;"
            "MPI_Test tested 40;MPI_Waitany tested 41 irecv 0 0 3 8 40;MPI_Waitall sent 41 cancelled 42"});
  EXPECT_THAT(calls_of(trace, 0),
              ElementsAre("MPI_Irecv(source=0, tag=3, MPI_COMM_WORLD)", "MPI_Isend(8 B, dest=0, tag=3, MPI_COMM_WORLD)",
                          HasSubstr("MPI_PROC_NULL"), "MPI_Test(request 0)", "MPI_Waitany(2 requests)",
                          "MPI_Waitall(2 requests)"));
  EXPECT_EQ(trace.threads[0].events.timing(4).repeats, 2);
  EXPECT_EQ(describe_result(trace, trace.threads[0].events.call(5)), "index 1");
  EXPECT_THAT(trace.gaps, IsEmpty());
}

TEST_F(Otf2Format, MakesEachCommunicatorAtTheStart) {
  const Trace trace = read({"main", "MPI_Recv recv 0 1 0 8", "MPI_Send send 1 1 0 8"});
  EXPECT_THAT(calls_of(trace, 0), IsEmpty());
  EXPECT_THAT(calls_of(trace, 2),
              ElementsAre(HasSubstr("MPI_Comm_create_group"), "MPI_Send(8 B, dest=1, tag=0, communicator 2)",
                          "MPI_Comm_free(communicator 2)"));
  EXPECT_EQ(trace.lists[trace.threads[2].events.call(1).items], (List{2, 1}));
}

// Score-P counts a block once for each peer, and one peer fewer at a root that works in place.
TEST_F(Otf2Format, TheMembersOfACollectiveAgreeOnItsSize) {
  const Trace trace = read({"MPI_Allreduce coll 11 0 0 48 48;MPI_Gather coll 2 0 1 16 0",
                            "MPI_Allreduce coll 11 0 0 48 48;MPI_Gather coll 2 0 1 0 16"});
  for (const std::size_t rank : {0, 1}) {
    EXPECT_THAT(calls_of(trace, rank),
                ElementsAre(HasSubstr("MPI_Allreduce(24 B"), "MPI_Gather(16 B, root=1, MPI_COMM_WORLD)"));
  }
}

TEST_F(Otf2Format, MissingEventsAreHoles) {
  const auto holes_about = [](const std::string& cause) {
    return Contains(testing::AllOf(Field(&Gap::hole, true), Field(&Gap::cause, HasSubstr(cause))));
  };
  EXPECT_THAT(read({"MPI_Irecv posted 1;MPI_Wait"}, "").gaps, holes_about("how some requests completed"));
  EXPECT_THAT(read({"MPI_Sendrecv"}, "").gaps, holes_about("MPI_Sendrecv"));
  EXPECT_THAT(read({"MPI_Send send 1 0 0 8", "MPI_Recv"}).gaps, holes_about("lacks the messages"));
  EXPECT_THAT(read({"pause off on"}).gaps, holes_about("switched off"));
  EXPECT_THAT(read({"MPI_Win_fence"}).gaps, holes_about("MPI_Win_fence"));
  EXPECT_THAT(read({"MPI_Send send 0 9 0 8"}).gaps, holes_about("does not define"));
  // Score-P writes no record for MPI_PROC_NULL.
  EXPECT_THAT(read({"MPI_Sendrecv;MPI_Send"}).gaps, IsEmpty());
}

TEST_F(Otf2Format, AMissingRankCostsOnlyThatRank) {
  const auto anchor = write({"MPI_Send send 1 0 0 8", "MPI_Recv recv 0 0 0 8"});
  remove(folder() / "traces/1.evt");
  const Trace trace = load_trace(anchor);
  EXPECT_EQ(calls_of(trace, 0).size(), 1);
  EXPECT_EQ(trace.processes[1].ending.fate, Fate::unknown);
  EXPECT_THAT(trace.gaps, ElementsAre(Field(&Gap::cause, HasSubstr("(rank 1)"))));
}

TEST_F(Otf2Format, NoticesACutAtAnyByteOfAnyFile) {
  const auto anchor = write({"MPI_Send send 1 0 0 8", "MPI_Recv recv 0 0 0 8"});
  for (const char* const name : {"traces/1.evt", "traces.def"}) {
    const std::string whole = read_file(folder() / name, Bytes::unlimited());
    for (std::size_t length = 0; length < whole.size(); ++length) {
      resize_file(folder() / name, length);
      try {
        EXPECT_THAT(load_trace(anchor).gaps, testing::Not(IsEmpty())) << name << " cut at " << length;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), HasSubstr("traces.def"));
      }
      std::ofstream(folder() / name, std::ios::binary) << whole;
    }
  }
}

}  // namespace
}  // namespace mpirewind
