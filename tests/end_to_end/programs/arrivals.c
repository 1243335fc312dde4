// Races in every way that MPI allows, and prints how each went. The ranks dawdle by their pids, so no two plain runs
// are alike. Its arguments are the number of rounds and, to have rank 1 stray from that path, how it does so.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef CHATTY
#define TRACE(text) fprintf(stderr, "rank %d: %s at %f\n", rank, text, MPI_Wtime())
#else
#define TRACE(text)
#endif

enum { ranks_max = 16 };

static int rank;
static int workers;
static int tag;
static int values[ranks_max];
static MPI_Request requests[ranks_max];
static MPI_Status statuses[ranks_max];

static void dawdle(void) { usleep(rand() % 1500); }

static void post_receives(int wildcards) {
  for (int at = 0; at < workers; ++at)
    MPI_Irecv(&values[at], 1, MPI_INT, wildcards ? MPI_ANY_SOURCE : at + 1, tag, MPI_COMM_WORLD, &requests[at]);
}

static void by_receive(void) {
  for (int heard = 0; heard < workers; ++heard) {
    MPI_Recv(values, 1, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf(" %d", values[0]);
  }
}

static void by_probe(void) {
  for (int heard = 0; heard < workers; ++heard) {
    long polls = 0;
    for (int flag = 0; !flag; ++polls) MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &flag, statuses);
    MPI_Recv(values, 1, MPI_INT, statuses[0].MPI_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf(" %d after %ld polls", values[0], polls);
  }
}

static void by_wildcard_requests(void) {
  post_receives(1);
  MPI_Waitall(workers, requests, statuses);
  for (int at = 0; at < workers; ++at) printf(" %d", values[at]);
}

static void by_index(void) {
  post_receives(0);
  for (int heard = 0, at = 0; heard < workers; ++heard) {
    MPI_Waitany(workers, requests, &at, MPI_STATUS_IGNORE);
    printf(" %d", at);
  }
}

static void by_batch(void) {
  int indices[ranks_max];
  post_receives(1);
  for (int heard = 0, done = 0, polls = 1; heard < workers; heard += done, ++polls) {
    if (polls == 1) dawdle();
    MPI_Testsome(workers, requests, &done, indices, statuses);
    for (int at = 0; at < done; ++at) printf(" %d in poll %d", values[indices[at]], polls);
  }
}

static void by_tests_in_turn(void) {
  post_receives(0);
  for (int heard = 0, polls = 0, flag = 0; heard < workers; ++polls) {
    if (requests[polls % workers] == MPI_REQUEST_NULL) continue;
    MPI_Test(&requests[polls % workers], &flag, MPI_STATUS_IGNORE);
    if (flag) printf(" %d in turn %d", values[polls % workers], polls);
    heard += flag;
  }
}

static void by_cancel(void) {
  post_receives(0);
  dawdle();
  for (int at = 0, flag = 0; at < workers; ++at) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    MPI_Cancel(&requests[at]);
    MPI_Wait(&requests[at], statuses);
    MPI_Test_cancelled(statuses, &flag);
    if (flag) MPI_Recv(values, 1, MPI_INT, at + 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf(" %s", flag ? "cancelled" : "matched");
  }
}

// Each rank draws a ticket from a counter at rank 0.
static void by_lock(MPI_Win counter) {
  int ticket = 0;
  dawdle();
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, counter);
  MPI_Get(&ticket, 1, MPI_INT, 0, 0, 1, MPI_INT, counter);
  MPI_Win_flush(0, counter);
  ++ticket;
  MPI_Put(&ticket, 1, MPI_INT, 0, 0, 1, MPI_INT, counter);
  MPI_Win_unlock(0, counter);
  MPI_Gather(&ticket, 1, MPI_INT, values, 1, MPI_INT, 0, MPI_COMM_WORLD);
  for (int at = 0; rank == 0 && at <= workers; ++at)
    printf("%s %d%s", at ? "" : "tickets:", values[at], at < workers ? "" : "\n");
}

static void stray(const char* how) {
  if (strcmp(how, "call") == 0) MPI_Barrier(MPI_COMM_SELF);
  if (strcmp(how, "crash") == 0) abort();
}

int main(int argc, char** argv) {
  void (*const ways[])(void) = {by_receive,       by_probe, by_wildcard_requests, by_index, by_batch,
                                by_tests_in_turn, by_cancel};
  int* tickets = NULL;
  MPI_Win counter;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &workers);
  --workers;
  srand(getpid());
  MPI_Win_allocate(sizeof *tickets, sizeof *tickets, MPI_INFO_NULL, MPI_COMM_WORLD, &tickets, &counter);
  *tickets = 0;
  for (int round = 0; round < atoi(argv[1]); ++round) {
    TRACE("next round");
    if (rank == 1 && round == 1 && argc > 2) stray(argv[2]);
    for (size_t way = 0; way < sizeof ways / sizeof *ways; ++way) {
      ++tag;
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank == 0) {
        printf("%d:", tag);
        ways[way]();
        printf("\n");
      } else {
        dawdle();
        MPI_Send(&rank, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
      }
    }
    by_lock(counter);
  }
  MPI_Win_free(&counter);
  return MPI_Finalize();
}
