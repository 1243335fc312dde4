#include "traces/frames.hpp"

#include <gmock/gmock.h>

namespace mpirewind {
namespace {

const Frame own_line{.module = "/home/a/heat", .function = "main", .file = "/home/a/heat.c", .line = 69};

TEST(Frames, OfALibraryAreNamedAfterIt) {
  EXPECT_EQ(dependency_of({.module = "/x/libHYPRE-2.26.0.so"}), "libHYPRE");
  EXPECT_EQ(dependency_of({.module = "/usr/lib/libpetsc.so.3", .file = "./src/ksp.c", .line = 3}), "libpetsc");
  EXPECT_EQ(dependency_of({.module = "/a/app", .file = "/usr/include/boost/mpi.hpp", .line = 3}), "boost");
  EXPECT_EQ(dependency_of({.file = "/v/lib/python3.12/site-packages/dask_mpi/core.py", .line = 3}), "dask_mpi");
}

TEST(Frames, OfTheProgramAndItsRuntimeAreNoDependency) {
  EXPECT_EQ(dependency_of(own_line), "");
  EXPECT_EQ(dependency_of({.module = "/home/a/libown.so", .file = "/home/a/own.c", .line = 3}), "");
  EXPECT_EQ(dependency_of({.module = "/usr/bin/lmp"}), "");
  EXPECT_EQ(dependency_of({.module = "/usr/lib/libgomp.so.1"}), "");
}

TEST(Frames, LeadToTheCallThatTheProgramMade) {
  Stack stack{{.module = "/x/libHYPRE.so"}, {.module = "/x/libpetsc.so", .function = "KSPSolve"}, own_line};
  EXPECT_EQ(library_call_of(stack).entry, &stack[1]);
  EXPECT_EQ(library_call_of(stack).caller, &stack[2]);
  stack[2] = {.module = "/home/a/heat", .function = "main"};
  EXPECT_EQ(library_call_of(stack).caller, &stack[2]);
  stack[2].module = "/usr/bin/python3.11";
  EXPECT_FALSE(library_call_of(stack));
  EXPECT_FALSE(library_call_of({own_line, stack[1], own_line})) << "a callback is the program's";
}

TEST(Frames, OfAPythonExtensionAreNamedByWhatTheyCall) {
  const Stack stack{{.module = "/usr/lib/libpetsc.so", .function = "VecSum"},
                    {.module = "/usr/lib/python3/dist-packages/petsc4py/lib/PETSc.so"},
                    {.function = "solve", .file = "/a/heat.py", .line = 3}};
  EXPECT_EQ(library_entry(stack), stack.data());
}

TEST(Frames, UnderPytestNameTheirTest) {
  Stack stack{
      {.function = "exchange", .file = "/a/halo.py", .line = 3},
      {.function = "test_ring", .file = "/a/test_halo.py", .line = 9},
      {.function = "pytest_pyfunc_call", .file = "/usr/lib/python3/dist-packages/_pytest/python.py", .line = 5}};
  EXPECT_EQ(test_frame(stack), &stack[1]);
  stack.pop_back();
  EXPECT_EQ(test_frame(stack), nullptr);
}

}  // namespace
}  // namespace mpirewind
