/* Rank 1 sends ten values to rank 0, and stops if a send fails. With an argument it aborts the job then. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (int i = 0, value, error = 0; i < 10 && !error; i++) {
    if (rank == 0) error = MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) error = MPI_Ssend(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (error && argc > 1) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
