// Usage: freedoms SCENE [safe]. Each scene runs well as it is timed here, and fails in an order that MPI
// allows. With a second argument it is correct.
//   locks    the ranks take two locks in opposite orders
//   batch    rank 0 takes one MPI_Waitsome to return both requests
//   probes   two threads size their buffers by a probe
//   first    rank 0 answers only the first request of each batch
//   reader   rank 1 takes rank 0 to have had the lock before it
//   hurry    rank 0 probes for a while, and then goes on
//   lazy     both ranks take two locks in one order, and use them only afterwards
//   cancel   rank 0 takes its cancel to succeed
//   rounds   two rounds of a sparse exchange share a tag
//   farm     on three ranks, a master takes its workers to share the tasks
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

static void first(int rank) {
  MPI_Request requests[2];
  for (int tag = 0; tag < 2; tag++) MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &requests[tag]);
  for (int tag = 0; tag < 2 && rank == 1; tag++) {
    usleep(100000);
    MPI_Send(NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD);
  }
  for (int left = 2, done = 0, tags[2]; rank == 0 && left > 0; left -= done) {
    MPI_Waitsome(2, requests, &done, tags, MPI_STATUSES_IGNORE);
    for (int at = 0; at < (safe ? done : 1); at++) MPI_Send(NULL, 0, MPI_INT, 1, tags[at], MPI_COMM_WORLD);
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void reader(int rank) {
  int* cell = NULL;
  int value = 1;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  *cell = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  usleep(200000 * rank);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  if (rank == 0) MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  if (rank == 1) MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_unlock(0, window);
  if (value == 0 && !safe) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_Win_free(&window);
}

static void hurry(int rank) {
  int taken = 0;
  if (rank == 1) MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  for (int pass = 0, found = 0; rank == 0 && (pass < 20 || (safe && !taken)); pass++) {
    usleep(15000);
    MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (found) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    taken |= found;
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

static void lazy(int rank) {
  int* cell = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  if (rank == 1) usleep(300000);
  for (int target = 0; target < 2; target++) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    if (safe) MPI_Win_flush(target, window);
  }
  for (int target = 0; target < 2; target++) MPI_Put(&rank, 1, MPI_INT, target, 0, 1, MPI_INT, window);
  for (int target = 0; target < 2; target++) MPI_Win_unlock(target, window);
  MPI_Win_free(&window);
}

static void cancel(int rank) {
  int cancelled = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  if (rank == 1) {
    usleep(300000);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return;
  }
  MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  if (safe) MPI_Test_cancelled(&status, &cancelled);
  if (cancelled) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void rounds(int rank) {
  for (int round = 0; round < 2; round++) {
    const int tag = safe ? round : 0;
    MPI_Request request = MPI_REQUEST_NULL;
    usleep(100000 * (rank + 1));
    MPI_Issend(&round, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &request);
    for (int sent = 0, over = 0, found = 0, theirs = 0; !over;) {
      MPI_Status status;
      MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &status);
      if (found) MPI_Recv(&theirs, 1, MPI_INT, status.MPI_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (found && theirs != round) MPI_Abort(MPI_COMM_WORLD, 1);
      if (sent) {
        MPI_Test(&request, &over, MPI_STATUS_IGNORE);
      } else {
        MPI_Test(&request, &sent, MPI_STATUS_IGNORE);
        if (sent) MPI_Ibarrier(MPI_COMM_WORLD, &request);
      }
    }
  }
}

static void farm(int rank) {
  MPI_Status status = {0};
  for (int task = 0, stopped = 0, served[3] = {0}; rank == 0 && stopped < 2; task++) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    if (++served[status.MPI_SOURCE] > 10 && !safe) MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, task < 10 ? 0 : 1, MPI_COMM_WORLD);
    stopped += task < 10 ? 0 : 1;
  }
  while (rank > 0 && status.MPI_TAG == 0) {
    usleep(20000);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  }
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
  if (strcmp(argv[1], "first") == 0) first(rank);
  if (strcmp(argv[1], "reader") == 0) reader(rank);
  if (strcmp(argv[1], "hurry") == 0) hurry(rank);
  if (strcmp(argv[1], "lazy") == 0) lazy(rank);
  if (strcmp(argv[1], "cancel") == 0) cancel(rank);
  if (strcmp(argv[1], "rounds") == 0) rounds(rank);
  if (strcmp(argv[1], "farm") == 0) farm(rank);
  return MPI_Finalize();
}
