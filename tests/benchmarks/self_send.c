// Usage: self_send CALLS. The cheapest calls that MPI has, so that what a tracer adds stands out.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const long calls = strtol(argv[1], NULL, 10);
  const double sent = 1;
  double received = 0;
  const clock_t start = clock();
  for (long turn = 0; turn < calls / 3; ++turn) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&received, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  printf("ns a call: %f\n", (double)(clock() - start) / CLOCKS_PER_SEC * 1e9 / (double)calls);
  return MPI_Finalize();
}
