#include "traces/log/source_caches.hpp"

#include <gmock/gmock.h>

namespace mpirewind {
namespace {

using Fills = std::vector<LineRange>;

TEST(CacheFills, AreBranchesThatStoreWhatTheyLookedUp) {
  const char* text = R"(for (int step = 0; step < steps; step++) {
  MPI_Comm *own = &cache[step % FIELDS];
  if (*own == MPI_COMM_NULL) MPI_Comm_dup(MPI_COMM_WORLD, own);
  if (!made[key])
  {
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[key]);
    made[key] = 1;
  }
  if (types.find(size) == types.end()) {
    MPI_Type_contiguous(size, MPI_INT, &type);
    types.emplace(size, type);
  }
})";
  EXPECT_EQ(cache_fills_in_source(text, "a.cpp"), (Fills{{3, 3}, {4, 7}, {9, 11}}));
}

TEST(CacheFills, FollowASearchThatReturnsItsFind) {
  const char* text = R"(MPI_Comm comm_for(int key) {
  for (int i = 0; i < used; i++)
    if (keys[i] == key) return comms[i];
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[used]);
  keys[used] = key;
  return comms[used++];
}
void other(void) { keys[0] = 0; })";
  EXPECT_EQ(cache_fills_in_source(text, "a.c"), (Fills{{3, 6}}));
}

TEST(CacheFills, InPythonAndFortran) {
  EXPECT_EQ(cache_fills_in_source("if key not in self.comms:\n    self.comms[key] = world.Dup()\nuse(key)", "a.py"),
            (Fills{{1, 2}}));
  EXPECT_EQ(cache_fills_in_source("IF (comms(k) == MPI_COMM_NULL) THEN\n  CALL MPI_Comm_dup(w, comms(k), e)\nEND IF",
                                  "a.f90"),
            (Fills{{1, 2}}));
}

TEST(CacheFills, MayLeaveTheLookUpToTheLanguage) {
  EXPECT_EQ(cache_fills_in_source("@functools.lru_cache(None)\ndef comm(key):\n  return world.Dup()\nuse()", "a.py"),
            (Fills{{2, 3}}));
  EXPECT_EQ(cache_fills_in_source("try:\n  c = t[k]\nexcept KeyError:\n  c = t[k] = world.Dup()", "a.py"),
            (Fills{{3, 4}}));
  EXPECT_EQ(cache_fills_in_source("auto [it, fresh] = t.try_emplace(k);\nif (fresh)\n  make(it);\nuse(it);", "a.cpp"),
            (Fills{{2, 3}}));
}

TEST(CacheFills, AreNotOtherBranches) {
  const char* text = R"(int step(void) {
  double *work = malloc(size);
  if (work == NULL) return 1;
  work[0] = 1;
  if (error) return error;
  error = MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (comm != MPI_COMM_NULL) MPI_Comm_dup(comm, &copy);
  if (strcmp(argv[1], "split") == 0) MPI_Comm_split(comm, 0, rank, &half);
  if (now >= next_output) {
    next_output += interval;
    MPI_File_open(comm, name, mode, info, &file);
  }
})";
  EXPECT_THAT(cache_fills_in_source(text, "a.c"), testing::IsEmpty());
}

}  // namespace
}  // namespace mpirewind
