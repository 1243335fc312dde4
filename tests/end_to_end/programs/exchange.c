// Two ranks each send before they receive: as many bytes as the second argument says, by MPI_Send or by MPI_Isend.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  const int size = (int)strtol(argv[2], NULL, 10);
  char* data = calloc(size, 1);
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (strcmp(argv[1], "Isend") == 0) {
    MPI_Request request;
    MPI_Isend(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Send(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
  }
  MPI_Recv(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  free(data);
  return MPI_Finalize();
}
