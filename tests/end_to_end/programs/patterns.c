/* The common patterns of communication, for any number of ranks. Usage: patterns NAME SIZE */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { steps = 3, room = 1 << 20 };
static int rank, ranks, size;
static double out[room], in[room];

static void ring(void) {
  for (int step = 0; step < steps; step++) {
    int count = size / ranks + 2, next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    MPI_Sendrecv(out, count, MPI_DOUBLE, next, step, in, count, MPI_DOUBLE, previous, step, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
}

static void grid(int axes, int periodic) {
  int extents[3] = {0}, periods[3] = {periodic, periodic, periodic};
  MPI_Comm cart;
  MPI_Datatype face;
  MPI_Dims_create(ranks, axes, extents);
  MPI_Cart_create(MPI_COMM_WORLD, axes, extents, periods, 0, &cart);
  MPI_Type_vector(size, axes == 3 ? size : 1, size + 2, MPI_DOUBLE, &face);
  MPI_Type_commit(&face);
  for (int step = 0; step < steps; step++) {
    for (int axis = 0; axis < axes; axis++) {
      int peers[2], started = 0;
      MPI_Request requests[4];
      MPI_Cart_shift(cart, axis, 1, &peers[0], &peers[1]);
      for (int side = 0; side < 2; side++) {
        if (peers[side] == MPI_PROC_NULL) continue;
        MPI_Irecv(in + side * room / 2, 1, face, peers[side], 2 * axis + 1 - side, cart, &requests[started++]);
        MPI_Isend(out, 1, face, peers[side], 2 * axis + side, cart, &requests[started++]);
      }
      MPI_Waitall(started, requests, MPI_STATUSES_IGNORE);
    }
  }
  MPI_Type_free(&face);
  MPI_Comm_free(&cart);
}

static void rows_and_columns(void) {
  int extents[2] = {0};
  MPI_Comm row, column;
  MPI_Dims_create(ranks, 2, extents);
  MPI_Comm_split(MPI_COMM_WORLD, rank / extents[1], rank, &row);
  MPI_Comm_split(MPI_COMM_WORLD, rank % extents[1], rank, &column);
  for (int root = 0; root < extents[1]; root++) MPI_Bcast(out, size, MPI_DOUBLE, root, row);
  MPI_Reduce(out, in, size * size, MPI_DOUBLE, MPI_SUM, 0, column);
  MPI_Comm_free(&row);
  MPI_Comm_free(&column);
}

static void tree(void) {
  for (int step = 0; step < steps; step++) {
    for (int mask = 1; mask < ranks; mask *= 2) {
      if (rank & mask) {
        MPI_Send(out, size, MPI_DOUBLE, rank - mask, 0, MPI_COMM_WORLD);
        break;
      }
      if (rank + mask < ranks) MPI_Recv(in, size, MPI_DOUBLE, rank + mask, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  if (rank > 0) MPI_Recv(in, 1, MPI_INT, (rank - 1) / 2, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int child = 2 * rank + 1; child <= 2 * rank + 2 && child < ranks; child++)
    MPI_Send(out, 1, MPI_INT, child, 1, MPI_COMM_WORLD);
}

static void butterfly(void) {
  for (int step = 0; step < steps; step++) {
    for (int mask = 1; mask < ranks; mask *= 2) {
      if ((rank ^ mask) >= ranks) continue;
      MPI_Sendrecv(out, size * mask, MPI_DOUBLE, rank ^ mask, 0, in, size * mask, MPI_DOUBLE, rank ^ mask, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
}

static void one_to_all(void) {
  int* counts = calloc(2 * ranks, sizeof *counts);
  for (int peer = 0; peer < ranks; peer++) counts[peer] = size / ranks + (peer < size % ranks);
  for (int peer = 1; peer < ranks; peer++) counts[ranks + peer] = counts[ranks + peer - 1] + counts[peer - 1];
  if (rank == 0) {
    for (int peer = 1; peer < ranks; peer++) MPI_Send(out, counts[peer], MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(in, counts[rank], MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Gatherv(out, counts[rank], MPI_DOUBLE, in, counts, counts + ranks, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  free(counts);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  size = atoi(argv[2]);
  if (strstr(argv[1], "ring")) ring();
  if (strstr(argv[1], "plane")) grid(2, 0);
  if (strstr(argv[1], "torus")) grid(2, 1);
  if (strstr(argv[1], "box")) grid(3, 0);
  if (strstr(argv[1], "crystal")) grid(3, 1);
  if (strstr(argv[1], "rows")) rows_and_columns();
  if (strstr(argv[1], "tree")) tree();
  if (strstr(argv[1], "butterfly")) butterfly();
  if (strstr(argv[1], "fan")) one_to_all();
  MPI_Finalize();
  return 0;
}
