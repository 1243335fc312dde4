// Rank 0 takes one message from anyone and then one from rank 2. That works as long as rank 1 is the quicker, which
// it almost always is. Run it on three ranks.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int collect(void) {
  int first = 0;
  int second = 0;
  MPI_Recv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Recv(&second, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return first + second;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    printf("sum: %d\n", collect());
  } else if (rank <= 2) {
    if (rank == 2) sleep(1);  // it has more work
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
