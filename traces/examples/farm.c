/* Spawns a worker for each of argv[1] tasks and collects its result. It never disconnects from a worker, unless argv[2]
 * is given. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Comm link;
  int result = 1;
  MPI_Init(&argc, &argv);
  const int disconnects = argc > 2;
  MPI_Comm_get_parent(&link);
  if (link != MPI_COMM_NULL) {
    MPI_Send(&result, 1, MPI_INT, 0, 0, link);
    if (disconnects) MPI_Comm_disconnect(&link);
    return MPI_Finalize();
  }
  const int tasks = argc > 1 ? atoi(argv[1]) : 12;
  int total = 0;
  for (int task = 0; task < tasks; task++) {
    MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link, MPI_ERRCODES_IGNORE);
    MPI_Recv(&result, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
    total += result;
    if (disconnects) MPI_Comm_disconnect(&link);
  }
  printf("%d tasks done\n", total);
  return MPI_Finalize();
}
