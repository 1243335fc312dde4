#include "traces/log/source_loops.hpp"

#include <gmock/gmock.h>

namespace mpirewind {
namespace {

using Loops = std::vector<SourceLoop>;

TEST(SourceLoops, InC) {
  const char* text = R"(for (int step = 0; step < steps; step++)
{
  // while this runs
#ifdef TRACE
retry:
#endif
  do {
    puts("for all");
  } while (MPI_Test(&request, &done, status), !done);
  FOR_EACH_FACE(face) exchange(face);
  FOR_EACH_FACE(face) {
	exchange(face);
  }
  if (step % 4 == 0) for (;;) perform(step);
}
MPI_Finalize();)";
  EXPECT_EQ(loops_in_source(text, "a.c"), (Loops{{1, 14}, {7, 9}, {10, 10}, {11, 12}, {14, 14}}));
}

TEST(SourceLoops, InPython) {
  const char* text =
      "while go:\n    parts = [comm.recv(r) for r in ranks]\n\n# for later\n    comm.Barrier()\nfinish()";
  EXPECT_EQ(loops_in_source(text, "a.py"), (Loops{{1, 5}, {2, 2}}));
}

TEST(SourceLoops, InFortran) {
  const char* free_form = "steps: DO i = 1, n\n!$omp do\n  call MPI_Barrier(comm, e) ! do it\nEND DO steps\ncall done";
  EXPECT_EQ(loops_in_source(free_form, "a.F90"), (Loops{{1, 3}}));
  const char* fixed_form =
      "      do 10 i = 1, n\nc do it\n         call f(a,\n     &  b)\n   20    call g\n   10 continue";
  EXPECT_EQ(loops_in_source(fixed_form, "a.f"), (Loops{{1, 5}}));
}

}  // namespace
}  // namespace mpirewind
