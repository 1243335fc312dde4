// Each rank smooths its own value against its neighbours' until that value has settled. Nothing makes them all settle
// in the same step, so one may leave the loop early. Usage: relax [TOLERANCE]
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double from_left(double mine, int rank, int size) {
  double theirs = 0;
  MPI_Request requests[2];
  MPI_Irecv(&theirs, 1, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&mine, 1, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  return theirs;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const double tolerance = argc > 1 ? atof(argv[1]) : 0;

  double value = 100.0 / (rank + 1);
  for (int step = 0; step < 200; ++step) {
    const double change = (from_left(value, rank, size) - value) / 10;
    value += change;
    if (change * change < tolerance * tolerance) break;
  }
  double sum = 0;
  MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("mean: %.2f\n", sum / size);

  MPI_Finalize();
  return 0;
}
