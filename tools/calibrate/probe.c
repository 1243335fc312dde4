/* Measures the MPI library that it is built with. Rank 0 leads one rank of its own node and one of another through
 * the measurements, and writes a line for each result to the file that argv[1] names.
 *
 * It cannot hang on what it measures: every send is nonblocking or has its receive waiting. If the library itself
 * stops, an alarm ends the process, and the results so far stand. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ORDER_TAG = 1, DATA_TAG, ECHO_TAG };
enum { ECHO, TAKE, SLEEP, STOP };
enum {
  SIZE_MAX_TRIED = 16 << 20,
  SIZE_MAX_TIMED = 4 << 20,
  SIZES_TIMED_MAX = 64,
  PASSES = 9,
  PROGRESS_ROUNDS = 10,
  COMMUNICATORS_MAX = 100000,
  PATIENCE_S = 60
};
static const double sleep_s = 0.02;

static char* payload;
static char* inbox;
static FILE* results;

static void rest(double seconds) {
  const struct timespec time = {0, (long)(seconds * 1e9)};
  nanosleep(&time, NULL);
}

static void order(int peer, int what, int size, int times) {
  const int words[3] = {what, size, times};
  alarm(PATIENCE_S);
  MPI_Send(words, 3, MPI_INT, peer, ORDER_TAG, MPI_COMM_WORLD);
}

static void round_trip(int peer, int size) {
  MPI_Send(inbox, size, MPI_BYTE, peer, ECHO_TAG, MPI_COMM_WORLD);
  MPI_Recv(inbox, size, MPI_BYTE, peer, ECHO_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Sleeps until its first order, to leave the cores to the two ranks that measure. */
static void serve(void) {
  alarm(0);
  for (int ordered = 0; !ordered; rest(1e-3)) MPI_Iprobe(0, ORDER_TAG, MPI_COMM_WORLD, &ordered, MPI_STATUS_IGNORE);
  for (;;) {
    int words[3];
    MPI_Recv(words, 3, MPI_INT, 0, ORDER_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (words[0] == STOP) return;
    if (words[0] == TAKE) MPI_Recv(inbox, words[1], MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int time = 0; time < words[2]; time++) {
      MPI_Recv(inbox, words[1], MPI_BYTE, 0, ECHO_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Send(inbox, words[1], MPI_BYTE, 0, ECHO_TAG, MPI_COMM_WORLD);
    }
    if (words[0] == SLEEP) rest(sleep_s);
  }
}

static void finish_send(int peer, int size, MPI_Request* send) {
  if (peer == 0) {
    MPI_Recv(inbox, size, MPI_BYTE, 0, DATA_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    order(peer, TAKE, size, 0);
  }
  MPI_Wait(send, MPI_STATUS_IGNORE);
}

/* Whether a send completes with no receive posted. The round trips prove that both sides had every chance to move
 * it, so the answer does not depend on how busy the machine is. */
static int is_buffered(int peer, int size) {
  MPI_Request send;
  int done = 0;
  const double deadline = MPI_Wtime() + size / 100e6;
  MPI_Isend(payload, size, MPI_BYTE, peer, DATA_TAG, MPI_COMM_WORLD, &send);
  for (int round = 0; !done && (round < PROGRESS_ROUNDS + size / 8192 || MPI_Wtime() < deadline); round++) {
    if (peer != 0) {
      order(peer, ECHO, 0, 1);
      round_trip(peer, 0);
    }
    MPI_Test(&send, &done, MPI_STATUS_IGNORE);
  }
  finish_send(peer, size, &send);
  return done;
}

/* Whether a send completes while its receiver sleeps. A try counts if it ended before the receiver could wake. The
 * receiver may be slow to fall asleep, so it takes two to say yes. */
static int is_local(int peer, int size) {
  int successes = 0;
  for (int tries = 0; tries < 20 && successes < 2; tries++) {
    MPI_Request send;
    int done = 0;
    const double start = MPI_Wtime();
    order(peer, SLEEP, 0, 1);
    round_trip(peer, 0);
    rest(sleep_s / 20);
    MPI_Isend(payload, size, MPI_BYTE, peer, DATA_TAG, MPI_COMM_WORLD, &send);
    for (int test = 0; !done && test < 1000; test++) MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    const int in_time = MPI_Wtime() - start < sleep_s;
    finish_send(peer, size, &send);
    if (!done) return 0;
    successes += in_time;
  }
  return 1;
}

/* The largest size up to `most` for which it holds, or -1. */
static int largest_that(int (*holds)(int, int), int peer, int most) {
  int yes = -1;
  int no = 0;
  while (holds(peer, no)) {
    yes = no;
    if (yes == most) return most;
    no = no < 16 ? 16 : 4 * no;
    if (no > most) no = most;
  }
  while (no - yes > 1) {
    const int middle = yes + (no - yes) / 2;
    *(holds(peer, middle) ? &yes : &no) = middle;
  }
  return yes;
}

static double one_way_seconds(int peer, int size, int times) {
  order(peer, ECHO, size, times + 1);
  round_trip(peer, size);
  const double start = MPI_Wtime();
  for (int time = 0; time < times; time++) round_trip(peer, size);
  return (MPI_Wtime() - start) / (2 * times);
}

static int ascending(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) - (*(const double*)left < *(const double*)right);
}

/* Each pass goes through all sizes, so that a busy moment spoils one sample of a size and not its median. */
static void measure_times(const char* path, int peer, int eager_limit) {
  int sizes[SIZES_TIMED_MAX] = {0};
  int count = 1;
  for (int size = 8; size <= SIZE_MAX_TIMED; size *= 2) sizes[count++] = size;
  if (eager_limit > 0 && eager_limit < SIZE_MAX_TIMED) {
    sizes[count++] = eager_limit;
    sizes[count++] = eager_limit + 1;
  }
  double samples[SIZES_TIMED_MAX][PASSES];
  for (int pass = 0; pass < PASSES; pass++) {
    for (int which = 0; which < count; which++) {
      const double times = 1e-3 / (one_way_seconds(peer, sizes[which], 1) + 1e-6);
      samples[which][pass] = one_way_seconds(peer, sizes[which], 1 + (int)times);
    }
  }
  for (int which = 0; which < count; which++) {
    qsort(samples[which], PASSES, sizeof(double), ascending);
    fprintf(results, "time %s %d %.0f\n", path, sizes[which], samples[which][PASSES / 2] * 1e9);
  }
}

static int measure_eager_limit(const char* path, int peer) {
  const int limit = largest_that(is_buffered, peer, SIZE_MAX_TRIED);
  if (limit < 0 || limit == SIZE_MAX_TRIED) {
    fprintf(results, "eager %s %s\n", path, limit < 0 ? "none" : "unlimited");
  } else {
    fprintf(results, "eager %s %d\n", path, limit);
  }
  return limit;
}

static void measure_path(const char* path, int peer) {
  /* Libraries connect, and set up their fast paths, only after some traffic. */
  one_way_seconds(peer, 0, 32);
  const int eager_limit = measure_eager_limit(path, peer);
  const int local_limit =
      eager_limit < 0 || is_local(peer, eager_limit) ? -1 : largest_that(is_local, peer, eager_limit);
  if (local_limit >= 0) fprintf(results, "inline %s %d\n", path, local_limit);
  measure_times(path, peer, eager_limit);
}

/* Last, since some libraries abort here whatever the error handler says. */
static void measure_communicators(void) {
  static MPI_Comm copies[COMMUNICATORS_MAX];
  int count = 0;
  alarm(PATIENCE_S);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  while (count < COMMUNICATORS_MAX && MPI_Comm_dup(MPI_COMM_SELF, &copies[count]) == MPI_SUCCESS) count++;
  if (count < COMMUNICATORS_MAX) {
    fprintf(results, "communicators %d\n", count);
  } else {
    fprintf(results, "communicators unlimited\n");
  }
  while (count > 0) MPI_Comm_free(&copies[--count]);
}

static void describe_library(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  fprintf(results, "library %.*s\n", (int)strcspn(version, "\n"), version);
  int* tag_bound = NULL;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void*)&tag_bound, &found);
  if (found) fprintf(results, "tags %d\n", *tag_bound);
}

static void lead(const char* hosts, int ranks) {
  int near = 0;
  int far = 0;
  for (int rank = ranks - 1; rank > 0; rank--) {
    *(strcmp(hosts, hosts + (size_t)rank * MPI_MAX_PROCESSOR_NAME) == 0 ? &near : &far) = rank;
  }
  describe_library();
  fprintf(results, "ranks %d\n", ranks);
  if (ranks == 1) return;
  if (near != 0) measure_path("shm", near);
  if (far != 0) measure_path("network", far);
  measure_eager_limit("self", 0);
  for (int rank = 1; rank < ranks; rank++) order(rank, STOP, 0, 0);
  measure_communicators();
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  char host[MPI_MAX_PROCESSOR_NAME] = "";
  int length = 0;
  alarm(PATIENCE_S);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Get_processor_name(host, &length);
  char* hosts = calloc((size_t)ranks, sizeof host);
  payload = calloc(SIZE_MAX_TRIED, 1);
  inbox = calloc(SIZE_MAX_TRIED, 1);
  results = rank == 0 && argc > 1 ? fopen(argv[1], "w") : NULL;
  if (hosts == NULL || payload == NULL || inbox == NULL || (rank == 0 && results == NULL)) {
    perror("the probe of mpirewind calibrate");
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
  }
  MPI_Gather(host, sizeof host, MPI_CHAR, hosts, sizeof host, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    setvbuf(results, NULL, _IOLBF, 0);
    lead(hosts, ranks);
  } else {
    serve();
  }
  free(hosts);
  MPI_Finalize();
  return 0;
}
