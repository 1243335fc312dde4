// Calls MPI from a library, through each kind of reference that the loader fills.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

static int (*volatile const barrier_in_data)(MPI_Comm) = MPI_Barrier;

__attribute__((constructor)) static void start(void) { MPI_Init(0, 0); }

int work(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  barrier_in_data(MPI_COMM_WORLD);
  ((int (*)(MPI_Comm))dlsym(RTLD_DEFAULT, "MPI_Barrier"))(MPI_COMM_WORLD);
  return MPI_Finalize();
}
