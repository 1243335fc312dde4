// Rank 0 hands a value out by messages, but from seven ranks on by a broadcast.
#include <mpi.h>

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  int value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size > 6) {
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  } else if (rank == 0) {
    for (int peer = 1; peer < size; ++peer) MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
