// The length of a broadcast follows the ranks, by a function of another file.
#include <mpi.h>

void fan(int ranks, int* width);

int main(int argc, char** argv) {
  int size = 0;
  int count = 0;
  int values[64] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  fan(size, &count);
  MPI_Bcast(values, count, MPI_INT, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
