// Jobs that stand still until a file named `go` appears, or for good. Rank 0 makes the file `waiting` first.
//   polls    rank 0 probes for a message that never comes, between looks at the file
//   thread   rank 0 receives from a thread of rank 1, which sleeps until then
//   busy     the ranks broadcast all the while
//   parts    the ranks reduce all the while, 50,000 times at least, and then rank 1 alone receives
//   spawn    rank 0 alone calls MPI_Comm_spawn over MPI_COMM_WORLD, which never returns
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int may_go(void) {
  usleep(20000);
  return access("go", F_OK) == 0;
}

static void* send_late(void* unused) {
  while (!may_go()) continue;
  MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  return unused;
}

static void wait_for_thread(int rank) {
  pthread_t helper;
  if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) pthread_create(&helper, NULL, send_late, NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) pthread_join(helper, NULL);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "child";
  int level = 0;
  int rank = 0;
  int flag = 0;
  MPI_Comm link = MPI_COMM_NULL;
  MPI_Init_thread(&argc, &argv, strcmp(mode, "thread") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) fclose(fopen("waiting", "w"));
  if (strcmp(mode, "polls") == 0) {
    while (rank == 0 && !may_go()) MPI_Iprobe(1, 5, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  } else if (strcmp(mode, "thread") == 0) {
    wait_for_thread(rank);
  } else if (strcmp(mode, "busy") == 0) {
    while (!flag) {
      flag = may_go();
      MPI_Bcast(&flag, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
  } else if (strcmp(mode, "parts") == 0) {
    for (int step = 1; !flag; ++step) {
      flag = step >= 50000 && may_go();
      MPI_Allreduce(MPI_IN_PLACE, &flag, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
  } else if (strcmp(mode, "spawn") == 0 && rank == 0) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link, MPI_ERRCODES_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
