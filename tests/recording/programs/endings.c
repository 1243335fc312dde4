// The ways in which rank 1 can end while rank 0 waits for it.
#include <signal.h>

#include "scenes.h"

static void meet(void) {
  MPI_Barrier(WORLD);
  if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 0, WORLD, IGNORE);
  usleep(100000);
}

static void segfaults(void) {
  meet();
  *(volatile int*)8 = 1;
}

static int descend(volatile int* depth) { return ++*depth > 0 ? descend(depth) + 1 : 0; }

static void overflows_stack(void) {
  meet();
  descend(data);
}

static void is_killed(void) {
  meet();
  raise(SIGKILL);
}

static void exits(void) {
  meet();
  exit(7);
}

static void aborts(void) {
  meet();
  MPI_Abort(WORLD, 5);
}

static void passes_bad_rank(void) {
  meet();
  MPI_Send(data, 1, MPI_INT, 99, 0, WORLD);
}

static void sleeps(void) {
  meet();
  for (;;) pause();
}

static void computes(void) {
  meet();
  for (volatile unsigned sum = 0;; ++sum) continue;
}

static void is_suspended(void) {
  meet();
  raise(SIGSTOP);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {
      SCENE(segfaults),       SCENE(overflows_stack), SCENE(is_killed), SCENE(exits),        SCENE(aborts),
      SCENE(passes_bad_rank), SCENE(sleeps),          SCENE(computes),  SCENE(is_suspended), {0}};
  return play(argc, argv, scenes);
}
