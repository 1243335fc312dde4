// The calls that SimGrid's trace format can hold, in a correct program for three ranks.
#include <mpi.h>

static void exchange(int rank) {
  const int next = (rank + 1) % 3;
  const int previous = (rank + 2) % 3;
  int sent[4] = {0};
  int received[4];
  MPI_Request requests[2];
  MPI_Irecv(received, 4, MPI_INT, previous, 1, MPI_COMM_WORLD, &requests[0]);
  MPI_Send(sent, 3, MPI_INT, next, 1, MPI_COMM_WORLD);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Irecv(received, 4, MPI_INT, rank > 0 ? previous : MPI_PROC_NULL, 2, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(sent, 4, MPI_INT, rank < 2 ? next : MPI_PROC_NULL, 2, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Sendrecv(sent, 2, MPI_INT, next, 3, received, 2, MPI_INT, previous, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void collect(int rank) {
  const int counts[3] = {1, 2, 3};
  const int own[3] = {rank + 1, rank + 1, rank + 1};
  const int places[3] = {0, 4, 8};
  double sent[12] = {0};
  double received[12];
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Bcast(sent, 3, MPI_DOUBLE, 1, MPI_COMM_WORLD);
  MPI_Reduce(sent, received, 3, MPI_DOUBLE, MPI_SUM, 2, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, sent, 3, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  MPI_Scan(sent, received, 3, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Gather(sent, 2, MPI_DOUBLE, received, rank == 1 ? 2 : 0, MPI_DOUBLE, 1, MPI_COMM_WORLD);
  MPI_Gatherv(sent, rank + 1, MPI_DOUBLE, received, counts, places, MPI_DOUBLE, 1, MPI_COMM_WORLD);
  MPI_Scatter(sent, 2, MPI_DOUBLE, received, 2, MPI_DOUBLE, 2, MPI_COMM_WORLD);
  MPI_Scatterv(sent, counts, places, MPI_DOUBLE, received, rank + 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Allgather(sent, 2, MPI_DOUBLE, received, 2, MPI_DOUBLE, MPI_COMM_WORLD);
  MPI_Allgatherv(sent, rank + 1, MPI_DOUBLE, received, counts, places, MPI_DOUBLE, MPI_COMM_WORLD);
  MPI_Alltoall(sent, 2, MPI_DOUBLE, received, 2, MPI_DOUBLE, MPI_COMM_WORLD);
  MPI_Alltoallv(sent, counts, places, MPI_DOUBLE, received, own, places, MPI_DOUBLE, MPI_COMM_WORLD);
  MPI_Reduce_scatter(sent, received, counts, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Reduce_scatter_block(sent, received, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  exchange(rank);
  collect(rank);
  return MPI_Finalize();
}
