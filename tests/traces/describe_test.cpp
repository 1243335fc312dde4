#include "traces/describe.hpp"

#include <gmock/gmock.h>

#include "tests/traces/trace_contents.hpp"
#include "traces/formats/text.hpp"

namespace mpirewind {
namespace {

TEST(Describe, GivesTheArgumentsThatMatter) {
  const Trace trace = parse_text_trace(R"(0:
    Irecv from=any tag=any count=2 type=double; Waitall; Reduce op=max bytes=5000; Alltoallv counts=3 type=int
    Send to=null count=-1 comm=null; Win_create; Win_lock to=0 exclusive; Comm_spawn command=./w procs=4)");
  EXPECT_THAT(calls_of(trace, 0),
              testing::ElementsAre(
                  "MPI_Irecv(16 B, source=MPI_ANY_SOURCE, tag=MPI_ANY_TAG, MPI_COMM_WORLD)", "MPI_Waitall(request 0)",
                  "MPI_Reduce(5,000 B, MPI_MAX, root=0, MPI_COMM_WORLD)", "MPI_Alltoallv(12 B in all, MPI_COMM_WORLD)",
                  "MPI_Send(count=-1, dest=MPI_PROC_NULL, tag=0, MPI_COMM_NULL)", "MPI_Win_create(MPI_COMM_WORLD)",
                  "MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target=0, window 2)",
                  "MPI_Comm_spawn('./w', maxprocs=[4], root=0, MPI_COMM_WORLD)"));
}

TEST(Describe, ShowsTheInnermostFrameOfTheUsersOwnSource) {
  const Frame stripped{.module = "/usr/lib/libblacs.so", .offset = 0x1f};
  const Frame named{.module = "/usr/lib/libblacs.so", .offset = 0x2f, .function = "dgesd2d_"};
  const Frame own{.function = "exchange", .file = "/src/halo.c", .line = 41};
  EXPECT_EQ(describe(Stack{stripped, named, {.file = "/usr/include/boost/mpi.hpp", .line = 9}, own}),
            "halo.c:41 in exchange()");
  EXPECT_EQ(describe(Stack{stripped, named}), "libblacs.so+0x2f in dgesd2d_()");
  EXPECT_EQ(describe(Stack{stripped, {.function = "__libc_start_main"}}), "libblacs.so+0x1f");
}

TEST(Describe, FoldsRanks) {
  const Trace trace = parse_text_trace("ranks 6\njob 1 ranks=1");
  const std::vector processes{ProcessId{6}, ProcessId{0}, ProcessId{1}, ProcessId{2}, ProcessId{5}};
  EXPECT_EQ(describe(trace, processes), "ranks 0-2, 5 and 1:0");
  EXPECT_EQ(describe(trace, processes, 1), "ranks 0-2 and 2 more");
}

}  // namespace
}  // namespace mpirewind
