// Usage: freedoms SCENE [safe]. Each scene runs well on two ranks as it is timed here, and fails in an order that MPI
// allows. With a second argument it is correct.
//   locks    the ranks take two locks in opposite orders
//   batch    rank 0 takes one MPI_Waitsome to return both requests
//   probes   two threads size their buffers by a probe
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static int safe;

static void locks(int rank) {
  int* cell = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  if (rank == 1) usleep(300000);
  for (int held = 0; held < 2; held++) {
    const int target = safe ? held : (rank + held) % 2;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    MPI_Put(&rank, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    MPI_Win_flush(target, window);
  }
  for (int target = 0; target < 2; target++) MPI_Win_unlock(target, window);
  MPI_Win_free(&window);
}

static void batch(int rank) {
  MPI_Request requests[2];
  for (int tag = 0; tag < 2; tag++) MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &requests[tag]);
  for (int tag = 0; tag < 2 && rank == 1; tag++) MPI_Ssend(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int left = 2, done = 0, tags[2]; rank == 0 && left > 0; left = safe ? left - done : 0) {
    MPI_Waitsome(2, requests, &done, tags, MPI_STATUSES_IGNORE);
    for (int at = 0; at < done; at++) MPI_Send(NULL, 0, MPI_INT, 1, tags[at], MPI_COMM_WORLD);
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void* probe_and_receive(void* is_late) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  char text[32];
  int size = 0;
  MPI_Status status;
  if (is_late != NULL) usleep(300000);
  if (safe) pthread_mutex_lock(&turn);
  MPI_Probe(1, 0, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_CHAR, &size);
  MPI_Recv(text, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (safe) pthread_mutex_unlock(&turn);
  return NULL;
}

static void probes(int rank) {
  const char text[32] = "";
  pthread_t late = 0;
  for (int size = 16; size <= 32 && rank == 1; size *= 2) MPI_Send(text, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
  if (rank == 1) return;
  pthread_create(&late, NULL, probe_and_receive, &late);
  probe_and_receive(NULL);
  pthread_join(late, NULL);
}

int main(int argc, char** argv) {
  int level = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, strcmp(argv[1], "probes") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  safe = argc > 2;
  if (strcmp(argv[1], "locks") == 0) locks(rank);
  if (strcmp(argv[1], "batch") == 0) batch(rank);
  if (strcmp(argv[1], "probes") == 0) probes(rank);
  return MPI_Finalize();
}
