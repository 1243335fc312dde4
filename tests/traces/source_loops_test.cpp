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

TEST(SourceLoops, HaveACountIfTheFileFixesIt) {
  const auto count_in = [](const std::string& text, const char* file = "a.c") {
    return loops_in_source(text, file).back().count;
  };
  EXPECT_EQ(count_in("int r[3] = {0};\nfor (int k = 1; k <= 3; ++k) f();"), 3);
  EXPECT_EQ(count_in("#define FIELDS 16 // all\nfor (i = 0; i < FIELDS; i++) f();"), 16);
  EXPECT_EQ(count_in("enum { FIELDS = 16 };\nfor (i = 0; i < FIELDS; i++) f();"), 16);
  EXPECT_EQ(count_in("integer, parameter :: n = 4\nDO k = 1, N", "a.f90"), 4);
  EXPECT_EQ(count_in("for step in steps:\n  for substep in range(3):", "a.py"), 3);
  for (const char* changed : {"n = atoi(word);", "n += 2;", "MPI_Bcast(&n);"})
    EXPECT_EQ(count_in(std::string("int n = 3;\n") + changed + "\nfor (i = 0; i < n; i++) f();"), 0) << changed;
  EXPECT_EQ(count_in("for (i = 0; i < 8; i += 2) f();"), 0);
  EXPECT_EQ(count_in("for (step = 0; step < 200; step++) f();"), 0);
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

TEST(SourceLoops, InFortranNeedNoIndent) {
  const char* labelled = "      do 10 i = 1, n\n      do 10 j = 1, m\n      call f\n   10 call g\n      call h";
  EXPECT_EQ(loops_in_source(labelled, "a.f"), (Loops{{1, 4}, {2, 4}}));
  const char* blocks = "do while (go)\nif (x) then\ncall f\nelse\ncall g\nend if\ncall h\nend do\ndouble = 1\ncall k";
  EXPECT_EQ(loops_in_source(blocks, "a.f90"), (Loops{{1, 7}}));
}

}  // namespace
}  // namespace mpirewind
