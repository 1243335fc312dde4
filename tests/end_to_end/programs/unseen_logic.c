// Usage: unseen_logic SCENE [safe]. Each scene makes the same calls whether it is correct or not.
//   replies  on three ranks, a master answers by its loop's counter, and the requests come in that order
//   tags     on three ranks, a loop of MPI_Irecv ends on a tag from rank 2, which may overtake rank 1's messages
//   data     likewise, but the end is in the message
//   counts   on three ranks, a counted loop of MPI_Irecv can take a message that is meant for a later receive
//   ends     on three ranks, a loop of MPI_Waitany counts the workers that are done, whose last requests may be left
//   probes   two threads size their buffers by a probe, and hold a mutex only for each call
//   epochs   two threads each lock a window, and hold a mutex only for each call
//   closes   one thread closes the epoch that another uses, with only a mutex between them
//   receives a thread receives while it holds the mutex that its sibling needs to send
//   retries  rank 1 gives up after eight probes
//   cache    each step makes a communicator, which is a leak, or else fills a cache that has room for 16
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static int safe;
static int rank;
static MPI_Win window;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static void replies(void) {
  MPI_Status status;
  for (int worker = 1; worker < 3 && rank == 0 && !safe; worker++) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    MPI_Ssend(NULL, 0, MPI_INT, worker, 0, MPI_COMM_WORLD);
  }
  for (int worker = 1; worker < 3 && rank == 0 && safe; worker++) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    MPI_Ssend(NULL, 0, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) return;
  usleep(rank == 2 ? 500000 : 0);
  MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void collect(int by_tag) {
  int is_last = 0;
  while (rank == 0 && !is_last) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Irecv(&is_last, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    if (by_tag) is_last = status.MPI_TAG;
  }
  if (rank == 0) return;
  usleep(rank == 2 ? 300000 : 0);
  for (int record = 0; record < 3; record++) MPI_Ssend(&is_last, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  if (safe && rank == 1) MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
  if (safe && rank == 2) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  is_last = 1;
  if (rank == 2) MPI_Ssend(&is_last, 1, MPI_INT, 0, by_tag, MPI_COMM_WORLD);
}

enum { request_tag, reply_tag, done_tag };

static void counts(void) {
  for (int served = 0; served < 4 && rank == 0; served++) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, safe ? request_tag : MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, reply_tag, MPI_COMM_WORLD);
  }
  for (int worker = 1; worker < 3 && rank == 0; worker++)
    MPI_Recv(NULL, 0, MPI_INT, worker, done_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 0) return;
  for (int task = 0; task < 2; task++)
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, request_tag, NULL, 0, MPI_INT, 0, reply_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  usleep(300000);
  MPI_Send(NULL, 0, MPI_INT, 0, done_tag, MPI_COMM_WORLD);
}

static void serve_until_done(void) {
  const int tags[] = {request_tag, done_tag};
  MPI_Request requests[2];
  for (int slot = 0; slot < 2; slot++)
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, tags[slot], MPI_COMM_WORLD, &requests[slot]);
  for (int done = 0, slot = 0; done < 2; done += slot) {
    MPI_Status status;
    MPI_Waitany(2, requests, &slot, &status);
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, tags[slot], MPI_COMM_WORLD, &requests[slot]);
    if (slot == 0) MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, reply_tag, MPI_COMM_WORLD);
  }
  for (int slot = 0; slot < 2; slot++) MPI_Cancel(&requests[slot]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void ask_until_done(void) {
  MPI_Request reply = MPI_REQUEST_NULL;
  for (int task = 0; task < 3; task++) {
    MPI_Wait(&reply, MPI_STATUS_IGNORE);
    MPI_Irecv(NULL, 0, MPI_INT, 0, reply_tag, MPI_COMM_WORLD, &reply);
    MPI_Send(NULL, 0, MPI_INT, 0, request_tag, MPI_COMM_WORLD);
  }
  if (safe) MPI_Wait(&reply, MPI_STATUS_IGNORE);
  usleep(300000);
  MPI_Send(NULL, 0, MPI_INT, 0, done_tag, MPI_COMM_WORLD);
  MPI_Wait(&reply, MPI_STATUS_IGNORE);
}

static void let_others_in(void) {
  if (safe) return;
  pthread_mutex_unlock(&mutex);
  pthread_mutex_lock(&mutex);
}

static void* probe_and_receive(void* is_late) {
  char text[32];
  int size = 0;
  MPI_Status status;
  if (is_late != NULL) usleep(300000);
  pthread_mutex_lock(&mutex);
  MPI_Probe(1, 0, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_CHAR, &size);
  let_others_in();
  MPI_Recv(text, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  pthread_mutex_unlock(&mutex);
  return NULL;
}

static void* lock_and_put(void* is_late) {
  if (is_late != NULL) usleep(300000);
  pthread_mutex_lock(&mutex);
  MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
  MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
  let_others_in();
  MPI_Win_unlock(1, window);
  pthread_mutex_unlock(&mutex);
  return NULL;
}

static void* put_or_close(void* is_late) {
  if (is_late != NULL) safe ? pthread_barrier_wait(&barrier) : usleep(300000);
  pthread_mutex_lock(&mutex);
  is_late != NULL ? MPI_Win_unlock_all(window) : MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
  pthread_mutex_unlock(&mutex);
  if (is_late == NULL && safe) pthread_barrier_wait(&barrier);
  return NULL;
}

static void* send_or_receive(void* is_late) {
  if (is_late != NULL) usleep(300000);
  if (!safe) pthread_mutex_lock(&mutex);
  is_late != NULL ? MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
                  : MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (!safe) pthread_mutex_unlock(&mutex);
  return NULL;
}

static void run_two_threads(void* (*body)(void*)) {
  pthread_t threads[2];
  for (int nth = 0; nth < 2 && rank == 0; nth++) pthread_create(&threads[nth], NULL, body, nth == 0 ? NULL : threads);
  for (int nth = 0; nth < 2 && rank == 0; nth++) pthread_join(threads[nth], NULL);
}

static void probes(void) {
  const char text[32] = "";
  for (int size = 16; size <= 32 && rank == 1; size *= 2) MPI_Send(text, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
  run_two_threads(probe_and_receive);
}

static void receives(void) {
  run_two_threads(send_or_receive);
  if (rank == 0) return;
  MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void retries(void) {
  int found = 0;
  if (rank == 0) usleep(150000);
  if (rank == 0) MPI_Ssend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  for (int attempt = 0; rank == 1 && !found && (safe || attempt < 8); attempt++) {
    usleep(70000);
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }
  if (found) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void share_window(void* (*body)(void*)) {
  int* cell = NULL;
  pthread_barrier_init(&barrier, NULL, 2);
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  if (body == put_or_close && rank == 0) MPI_Win_lock_all(0, window);
  run_two_threads(body);
  MPI_Win_free(&window);
}

static MPI_Comm comms[16];
static int keys[16];
static int used;

static int place_of(int key) {
  int place = 0;
  while (place < used && keys[place] != key) place++;
  return place;
}

static MPI_Comm cached(int key) {
  const int place = place_of(key);
  if (place == used) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[place]);
    keys[used++] = key;
  }
  return comms[place];
}

static MPI_Comm leaked(void) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  return comm;
}

static void cache(void) {
  for (int step = 0; step < 12; step++) {
    MPI_Barrier(safe ? cached(step % 16) : leaked());
  }
}

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  safe = argc > 2;
  if (strcmp(argv[1], "replies") == 0) replies();
  if (strcmp(argv[1], "tags") == 0) collect(1);
  if (strcmp(argv[1], "data") == 0) collect(0);
  if (strcmp(argv[1], "counts") == 0) counts();
  if (strcmp(argv[1], "ends") == 0) rank == 0 ? serve_until_done() : ask_until_done();
  if (strcmp(argv[1], "probes") == 0) probes();
  if (strcmp(argv[1], "epochs") == 0) share_window(lock_and_put);
  if (strcmp(argv[1], "closes") == 0) share_window(put_or_close);
  if (strcmp(argv[1], "receives") == 0) receives();
  if (strcmp(argv[1], "retries") == 0) retries();
  if (strcmp(argv[1], "cache") == 0) cache();
  return MPI_Finalize();
}
