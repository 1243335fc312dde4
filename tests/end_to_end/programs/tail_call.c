// As a library, it ends in a call of MPI's, which leaves no frame. As a program, it calls that library.
#include <mpi.h>

#ifdef LIBRARY
int grid_total(int* value, int rank) {
  return MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, rank == 0 ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
}
#else
int grid_total(int* value, int rank);

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc == 1) grid_total(&argc, rank);
  int (*volatile total)(int*, int) = grid_total;
  if (argv[1] != 0) total(&argc, rank);
  return MPI_Finalize();
}
#endif
