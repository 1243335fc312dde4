#include "scenes.h"

static void counted(void) {
  MPI_Request request;
  int flag;
  MPI_Irecv(data, 1, MPI_INT, 0, 1, WORLD, &request);
  for (int turn = 0; turn < 1000; ++turn) {
    MPI_Test(&request, &flag, IGNORE);
    MPI_Iprobe(0, 2, WORLD, &flag, IGNORE);
  }
  MPI_Send(data + 1, 1, MPI_INT, 0, 1, WORLD);
  MPI_Wait(&request, IGNORE);
}

// Rank 0 spins, rank 1 sleeps between its polls, and rank 2 computes.
static void endless(void) {
  for (int flag = 0; !flag;) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, IGNORE);
    if (rank == 1) usleep(1000);
    for (volatile int step = 0; rank == 2 && step < 200000; ++step) continue;
  }
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(counted), SCENE(endless), {0}};
  return play(argc, argv, scenes);
}
