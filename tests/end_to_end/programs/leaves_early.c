/* For each pair of arguments OPERATION BYTES, prints whether rank 0 gets through the operation before rank 1 enters
 * it: "pass" if so, and "fail" if a program that relied on that would hang. Rank 1 gives in after a second. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void operate(const char* operation, int size, int rank) {
  char* data = calloc(2 * (size_t)size + 1, 1);
  if (strcmp(operation, "Bcast") == 0) {
    MPI_Bcast(data, size, MPI_UNSIGNED_CHAR, 0, MPI_COMM_WORLD);
  } else if (strcmp(operation, "Reduce") == 0) {
    MPI_Reduce(data, data + size, size, MPI_UNSIGNED_CHAR, MPI_MAX, 1, MPI_COMM_WORLD);
  } else if (rank == 0) {
    MPI_Send(data, size, MPI_UNSIGNED_CHAR, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(data, size, MPI_UNSIGNED_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  free(data);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int word = 1; word + 1 < argc; word += 2) {
    int left = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    for (const double start = MPI_Wtime(); rank == 1 && !left && MPI_Wtime() < start + 1;) {
      MPI_Iprobe(0, 1, MPI_COMM_WORLD, &left, MPI_STATUS_IGNORE);
    }
    operate(argv[word], (int)strtol(argv[word + 1], NULL, 10), rank);
    if (rank == 0) {
      MPI_Send(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
    } else {
      MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      printf("%s %s %s\n", argv[word], argv[word + 1], left ? "pass" : "fail");
    }
  }
  return MPI_Finalize();
}
