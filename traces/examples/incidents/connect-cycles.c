/* Two ranks connect through a new port, pass one value and disconnect, argv[1] times (default 5).
 * Diagnosis: clean. Every cycle releases what it opened, so a failure after many
 * cycles belongs to the MPI library. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  int cycles = argc > 1 ? atoi(argv[1]) : 5;
  for (int cycle = 0; cycle < cycles; cycle++) {
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_Comm link;
    int value = cycle;
    if (rank == 0) {
      MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
      MPI_Recv(&value, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
    } else {
      MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
      MPI_Send(&value, 1, MPI_INT, 0, 0, link);
    }
    MPI_Comm_disconnect(&link);
    if (rank == 0) MPI_Close_port(port);
  }

  MPI_Finalize();
  if (rank == 0) puts("done");
  return 0;
}
