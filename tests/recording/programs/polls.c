#include <time.h>

#include "scenes.h"

static void counted(void) {
  MPI_Request request;
  int flag;
  MPI_Irecv(data, 1, MPI_INT, 0, 1, WORLD, &request);
  for (int turn = 0; turn < 1000; ++turn) {
    MPI_Test(&request, &flag, IGNORE);
    MPI_Iprobe(0, 2, WORLD, &flag, IGNORE);
  }
  MPI_Send(data + 1, 1, MPI_INT, 0, 1, WORLD);
  MPI_Wait(&request, IGNORE);
}

// Rank 0 tests two requests through one variable, and then the first until rank 1 answers.
static void tight(void) {
  MPI_Request requests[2];
  int flag = 0;
  if (rank == 1) {
    MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    usleep(20000);
    for (int tag = 0; tag < 2; ++tag) MPI_Send(data, 1, MPI_INT, 0, tag, WORLD);
    return;
  }
  for (int tag = 0; tag < 2; ++tag) MPI_Irecv(data + tag, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, requests + tag);
  for (int turn = 1; turn <= 100000; ++turn) {
    MPI_Request tested = requests[turn % 1000 == 0];
    MPI_Test(&tested, &flag, IGNORE);
  }
  MPI_Send(data + 2, 1, MPI_INT, 1, 0, WORLD);
  while (!flag) MPI_Test(requests, &flag, IGNORE);
  MPI_Wait(requests + 1, IGNORE);
}

static void now_and_then(void) {
  for (int flag = 0; !flag;) {
    for (int poll = 0; poll < 150; ++poll) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, IGNORE);
    for (const double end = MPI_Wtime() + 40e-6; MPI_Wtime() < end;) continue;
  }
}

// Rank 0 spins, rank 1 sleeps between its polls, and rank 2 computes.
static void endless(void) {
  for (int flag = 0; !flag;) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, IGNORE);
    if (rank == 1) usleep(1000);
    for (volatile int step = 0; rank == 2 && step < 200000; ++step) continue;
  }
}

static MPI_Win window;
static long* cells;

static void open_window(void) {
  MPI_Win_allocate(sizeof data, sizeof *cells, MPI_INFO_NULL, WORLD, &cells, &window);
  memset(cells, 0, sizeof data);
  MPI_Barrier(WORLD);
}

// Each of these makes one round of a loop, and gives what it has seen in the rank's own first cell.
static long get_and_flush(void) {
  long value = 0;
  MPI_Get(&value, 1, MPI_LONG, rank, 0, 1, MPI_LONG, window);
  MPI_Win_flush(rank, window);
  return value;
}

static long fetch_under_lock(void) {
  int value = 0;
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
  MPI_Fetch_and_op(NULL, &value, MPI_INT, rank, 0, MPI_NO_OP, window);
  MPI_Win_unlock(rank, window);
  return value;
}

static long swap_in_vain(void) {
  const int awaited = 1;
  int value = 0;
  MPI_Compare_and_swap(&awaited, &awaited, &value, MPI_INT, rank, 0, window);
  MPI_Win_flush_local(rank, window);
  usleep(1000);
  return value;
}

static long sync_and_load(void) {
  MPI_Win_sync(window);
  return *(volatile long*)cells;
}

static long flush_and_sync(void) {
  MPI_Win_flush(rank, window);
  return sync_and_load();
}

static void await_value(void) {
  long (*const rounds[])(void) = {get_and_flush, fetch_under_lock, swap_in_vain, sync_and_load, flush_and_sync};
  const int way = atoi(arguments[2]);
  if (way != 1) MPI_Win_lock_all(0, window);
  while (rounds[way]() == 0) continue;
  if (way != 1) MPI_Win_unlock_all(window);
}

static void endless_window(void) {
  open_window();
  await_value();
}

static void late_value(void) {
  const int value = 1;
  open_window();
  if (rank == 0) await_value();
  if (rank == 1) {
    usleep(arguments[3] != NULL ? atoi(arguments[3]) : 800000);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Accumulate(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, window);
    MPI_Win_unlock(0, window);
  }
  MPI_Win_free(&window);
}

// Nothing but one-sided reads, none of which waits: of a changing value, of an array, of ever other cells, between
// computations, and of a lock that is taken and given back.
static void healthy_window(void) {
  const int way = atoi(arguments[2]);
  const int states[] = {0, 1};
  open_window();
  MPI_Win_lock_all(0, window);
  for (const time_t end = time(NULL) + 4; time(NULL) < end;) {
    if (way == 0) ++*cells;
    if (way == 0 || way == 3) get_and_flush();
    if (way == 1) MPI_Get(data, 100, MPI_INT, rank, 0, 100, MPI_INT, window);
    if (way == 2) MPI_Get(data, 1, MPI_INT, rank, rand() % 4, 1, MPI_INT, window);
    for (volatile int step = 0; way == 3 && step < 200000; ++step) continue;
    if (way == 4) {
      MPI_Compare_and_swap(&states[1], &states[0], data, MPI_INT, rank, 0, window);
      MPI_Win_flush(rank, window);
      MPI_Compare_and_swap(&states[0], &states[1], data, MPI_INT, rank, 0, window);
    }
    MPI_Win_flush(rank, window);
    if (way != 3) usleep(200);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

// A benchmark: nothing that it reads ends its loop.
static void constant_reads(void) {
  const int rounds = atoi(arguments[2]);
  open_window();
  MPI_Win_lock_all(0, window);
  for (int round = 0; round < (rank == 0 ? rounds : 0); ++round) {
    get_and_flush();
    usleep(1000);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void bounded_wait(void) {
  open_window();
  MPI_Win_lock_all(0, window);
  for (const time_t end = time(NULL) + atoi(arguments[2]); time(NULL) < end;) {
    if (get_and_flush() != 0) break;
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {
      SCENE(counted),    SCENE(tight),          SCENE(now_and_then),   SCENE(endless),      SCENE(endless_window),
      SCENE(late_value), SCENE(healthy_window), SCENE(constant_reads), SCENE(bounded_wait), {0}};
  return play(argc, argv, scenes);
}
