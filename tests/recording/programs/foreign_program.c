#include <stdio.h>
#include <unistd.h>

int MPI_Init(int* argc, char*** argv);
int MPI_Barrier(long comm);

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  usleep(1500000);
  printf("barrier gave %d\n", MPI_Barrier(42L << 32));
  return 0;
}
