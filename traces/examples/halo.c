// Heat on a ring of ranks. Each sends its edge to the right before it receives from the left, which works only while
// the MPI library buffers the edge. Usage: halo [CELLS IN THE EDGE]
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void exchange(double* edge, double* halo, int cells, int rank, int size) {
  const int right = (rank + 1) % size;
  const int left = (rank + size - 1) % size;
  MPI_Send(edge, cells, MPI_DOUBLE, right, 0, MPI_COMM_WORLD);
  MPI_Recv(halo, cells, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int cells = argc > 1 ? atoi(argv[1]) : 8;
  double* edge = calloc(cells, sizeof *edge);
  double* halo = calloc(cells, sizeof *halo);
  edge[0] = rank == 0 ? 100 : 0;

  double hottest = 0;
  for (int step = 0; step < 5; ++step) {
    exchange(edge, halo, cells, rank, size);
    for (int cell = 0; cell < cells; ++cell) edge[cell] = (edge[cell] + halo[cell]) / 2;
    MPI_Allreduce(&edge[0], &hottest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("hottest cell: %.2f\n", hottest);

  free(edge);
  free(halo);
  MPI_Finalize();
  return 0;
}
