// Rank 0 takes two messages, and rank 1 is the quicker sender. The argument says what rank 0 makes of the order:
//   steal   it asks for rank 2 by name, which hangs if the wildcard took rank 2
//   adapt   it asks for whoever is left, which is correct, and has the same trace as `steal`
//   branch  if rank 2 was first, it takes a branch that waits for a tag which nobody sends
//   poll    it tests a send once, and gives up on MPI if that fails
//   serve   it polls for both, and stops at that of rank 2, which hangs unless it has had that of rank 1
//   drain   it polls until it has had both, which is correct
#include <mpi.h>
#include <string.h>
#include <unistd.h>

static void collect(const char* mode) {
  int first = 0;
  MPI_Recv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  const int source = strcmp(mode, "steal") == 0 ? 2 : strcmp(mode, "adapt") == 0 ? 3 - first : MPI_ANY_SOURCE;
  const int tag = strcmp(mode, "branch") == 0 && first == 2 ? 7 : 0;
  MPI_Recv(&first, 1, MPI_INT, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void serve(int drains) {
  MPI_Request last = MPI_REQUEST_NULL;
  int value = 0;
  int served = 0;
  MPI_Irecv(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &last);
  for (int stopped = 0; !stopped || (drains && !served); usleep(500)) {
    int found = 0;
    MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (found) MPI_Recv(&served, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!stopped) MPI_Test(&last, &stopped, MPI_STATUS_IGNORE);
  }
}

static void send_and_test(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  int done = 0;
  MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  usleep(300000);
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  if (!done) MPI_Abort(MPI_COMM_WORLD, 5);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* mode = argc > 1 ? argv[1] : "steal";
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 2) usleep(700000);
  const int polls = strcmp(mode, "serve") == 0 || strcmp(mode, "drain") == 0;
  if (rank == 0 && polls) {
    serve(strcmp(mode, "drain") == 0);
  } else if (rank == 1 && polls) {
    usleep(50000);
    MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  } else if (rank == 0) {
    collect(mode);
  } else if (rank == 1 && strcmp(mode, "poll") == 0) {
    send_and_test();
  } else {
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
