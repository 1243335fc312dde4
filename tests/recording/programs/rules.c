// Each scene breaks one rule of MPI, on two ranks.
#include <pthread.h>

#include "scenes.h"

static MPI_Win new_window(void) {
  int* cell;
  MPI_Win window;
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, WORLD, &cell, &window);
  return window;
}

static void freed_while_locked(void) {
  MPI_Win window = new_window();
  MPI_Win_lock(MPI_LOCK_SHARED, 1 - rank, 0, window);
  MPI_Win_free(&window);
}

static void put_despite_noput(void) {
  MPI_Win window = new_window();
  MPI_Win_fence(MPI_MODE_NOPUT, window);
  if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static void in_place_on_one(void) {
  MPI_Allreduce(rank == 0 ? MPI_IN_PLACE : data + 1, data, 1, MPI_INT, MPI_SUM, WORLD);
}

static void edge_at_one_end(void) {
  MPI_Comm graph;
  const int other = 1 - rank;
  MPI_Dist_graph_create_adjacent(WORLD, 0, &other, MPI_UNWEIGHTED, rank, &other, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                 &graph);
  MPI_Comm_free(&graph);
}

static void barrier_after_finalize(void) {
  MPI_Finalize();
  MPI_Barrier(WORLD);
}

static void* send_to_nobody(void* unused) {
  MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  return unused;
}

static void helper_at_level_single(void) {
  pthread_t helper;
  pthread_create(&helper, NULL, send_to_nobody, NULL);
  pthread_join(helper, NULL);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(freed_while_locked),
                                 SCENE(put_despite_noput),
                                 SCENE(in_place_on_one),
                                 SCENE(edge_at_one_end),
                                 SCENE(barrier_after_finalize),
                                 SCENE(helper_at_level_single),
                                 {0}};
  return play(argc, argv, scenes);
}
